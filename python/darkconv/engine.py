"""A network on darkconv's own engine, which needs neither Darknet nor PyTorch."""

import os
import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from darkconv.errors import Error
from darkconv.library import FileName, Pointer, c_path, ffi, lib, load_network, reporting
from darkconv.network import Shape

Floats = NDArray[np.float32]
Photo = FileName | ArrayLike
"""An image file, or bytes as [row, column, channel] or, for grey, [row, column]."""

_HEADS = lib.DC_LAYER_YOLO, lib.DC_LAYER_GAUSSIAN_YOLO, lib.DC_LAYER_REGION, lib.DC_LAYER_SOFTMAX


class Detection(NamedTuple):
    """An object in a photo. The box's centre and size are fractions of the photo's sides."""

    x: float
    y: float
    width: float
    height: float
    confidence: float
    class_index: int

    def pixels(self, width: int, height: int) -> tuple[float, float, float, float]:
        """Left, top, right and bottom in a photo of this size."""
        left, top = (self.x - self.width / 2) * width, (self.y - self.height / 2) * height
        return left, top, left + self.width * width, top + self.height * height


class Engine:
    """Predicts on the CPU. Threads may share an engine, and then take turns; separate engines run side by side.

    `width` and `height` replace the cfg's. `threads=0` uses every core that the process may.
    """

    def __init__(
        self,
        cfg: FileName,
        weights: FileName,
        *,
        width: int = 0,
        height: int = 0,
        threads: int = 0,
        as_darknet: bool = False,
    ) -> None:
        out = ffi.new("dc_engine **")
        with reporting() as diagnostics:
            network = load_network(cfg, diagnostics, width=width, height=height, as_darknet=as_darknet)
            options = ffi.new("dc_engine_options *", {"threads": threads})
            diagnostics.check(lib.dc_engine_create(network, options, diagnostics.pointer, out))
            self._engine = ffi.gc(out[0], lib.dc_engine_destroy)
            path = c_path(os.fspath(weights))
            use = lib.DC_WEIGHTS_TO_PREDICT
            diagnostics.check(lib.dc_engine_load_weights(self._engine, path, use, diagnostics.pointer))
        types = [lib.dc_network_layer(network, i).type for i in range(lib.dc_network_size(network))]
        self._layers = range(len(types))
        self._usual_outputs = tuple(i - 1 for i, kind in enumerate(types) if i and kind in _HEADS) or (len(types) - 1,)
        self._lock = threading.Lock()
        self._setup: tuple[object, ...] = ()
        self.input = self._shape(-1)
        """The size that photos are brought to."""
        self._input = np.empty((1, *self.input), np.float32)

    def detect(
        self,
        photo: Photo,
        *,
        confidence: float = 0.25,
        overlap: float = 0.45,
        letterbox: bool = False,
        bgr: bool = False,
        ignore_exif: bool = False,
    ) -> list[Detection]:
        """The objects that `darknet detector test` finds, surest first.

        `overlap` is the threshold of suppression. `letterbox` keeps the photo's proportions even without letter_box=1.
        `bgr` says that an array has blue first, as OpenCV's do.
        """
        if not (0 <= confidence <= 1 and 0 <= overlap <= 1):
            raise ValueError("confidence and overlap are fractions from 0 to 1")
        objects, count = ffi.new("dc_photo_object **"), ffi.new("size_t *")
        with self._lock, reporting() as diagnostics:
            read = self._predict_photo(photo, letterbox=letterbox, bgr=bgr, ignore_exif=ignore_exif)
            found = confidence, overlap, diagnostics.pointer, objects, count
            diagnostics.check(lib.dc_photo_find_objects(self._engine, read, *found))
        owned = ffi.gc(objects[0], lib.dc_photo_objects_destroy)
        return [Detection(o.x, o.y, o.width, o.height, o.confidence, o.class_index) for o in owned[0 : count[0]]]

    def classify(self, photo: Photo, *, bgr: bool = False, ignore_exif: bool = False) -> Floats:
        """Each class's score, as `darknet classifier predict` gives them."""
        with self._lock:
            layer = lib.dc_photo_scores_layer(self._engine)
            if layer < 0:
                raise Error("this network is a detector: use detect")
            self._predict_photo(photo, bgr=bgr, ignore_exif=ignore_exif)
            return self._output(layer, 1).ravel()

    def forward(self, images: ArrayLike, layers: list[int] | None = None) -> list[Floats]:
        """Runs [image, channel, row, column] values from 0 to 1, at any size that the cfg accepts.

        Returns the raw input of each head, as an exported model does, or else the outputs of `layers`.
        """
        batch = np.asarray(images)
        if batch.ndim != 4 or batch.shape[1] != self.input.c or not batch.size or batch.dtype.kind != "f":
            wanted = f"floats as [image, {self.input.c}, row, column]"
            raise ValueError(f"expected {wanted}, not {batch.dtype} {list(batch.shape)}")
        chosen = self._usual_outputs if layers is None else tuple(self._layers[i] for i in layers)
        with self._lock:
            self._plan(batch.shape, () if layers is None else chosen)
            self._predict(np.ascontiguousarray(batch, np.float32))
            return [self._output(layer, len(batch)) for layer in chosen]

    def _shape(self, layer: int) -> Shape:
        shape = lib.dc_network_layer(lib.dc_engine_network(self._engine), layer).output
        return Shape(shape.c, shape.h, shape.w)

    def _plan(self, shape: tuple[int, ...], layers: tuple[int, ...] = ()) -> None:
        if self._setup == (shape, layers):
            return
        self._setup = ()
        outputs = ffi.new("int[]", layers)
        fields = {"batch": shape[0], "height": shape[2], "width": shape[3], "output_count": len(layers)}
        setup = ffi.new("dc_engine_setup *", fields | {"outputs": outputs})
        with reporting() as diagnostics:
            diagnostics.check(lib.dc_engine_plan(self._engine, setup, diagnostics.pointer))
        self._setup = shape, layers

    def _predict(self, batch: Floats) -> None:
        with reporting() as diagnostics:
            images = ffi.from_buffer("float[]", batch)
            diagnostics.check(lib.dc_engine_predict(self._engine, images, diagnostics.pointer))

    def _predict_photo(self, photo: Photo, **options: bool) -> Pointer:
        """Returns the dc_photo, for its size."""
        source: dict[str, Any]
        if isinstance(photo, str | os.PathLike):
            source = {"path": c_path(photo)}
        else:
            pixels = self._pixels(photo)
            source = {"pixels": ffi.from_buffer("unsigned char[]", pixels), "height": len(pixels)}
            source["width"] = pixels.shape[1]
        read = ffi.new("dc_photo *", source | options)
        self._plan(self._input.shape)
        with reporting() as diagnostics:
            values = ffi.from_buffer("float[]", self._input)
            diagnostics.check(lib.dc_photo_prepare(self._engine, read, values, diagnostics.pointer))
        self._predict(self._input)
        return read

    def _pixels(self, photo: ArrayLike) -> NDArray[np.uint8]:
        given = np.asarray(photo)
        pixels = given[..., None] if given.ndim == 2 else given
        if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] not in (1, self.input.c):
            wanted = f"a path, or uint8 as [row, column, {self.input.c}]"
            raise ValueError(
                f"expected {wanted}, not {'None' if photo is None else f'{given.dtype} {list(given.shape)}'}"
            )
        return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], self.input.c)))

    def _output(self, layer: int, images: int) -> Floats:
        output = np.empty((images, *self._shape(layer)), np.float32)
        values = lib.dc_engine_output(self._engine, layer)
        if values == ffi.NULL:
            raise Error(f"the engine has no output for layer {layer}")
        ffi.memmove(output, values, output.nbytes)
        return output
