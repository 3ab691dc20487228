"""The plugin as users start it: `darkconv run`, `darkconv darknet`, LD_PRELOAD and the demonstration."""

import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from workshop import DARKCONV, LIBRARY, Workshop, only_if

HERE = Path(__file__).resolve().parent
BUILD = Path(os.environ["DARKCONV_BUILD"])
DEMO = BUILD / "darkconv-demo"
HOST, PLUGIN, CC = (os.environ[name] for name in ("HOST", "PLUGIN", "CC"))
EXECUTABLE = Path(LIBRARY).with_name("darknet") if HOST == "alexeyab" else Path("/usr/bin/darknet")
CFG = "[net]\nbatch=1\nsubdivisions=1\nwidth=8\nheight=8\nchannels=3\n[convolutional]\nsize=3\nactivation=leaky\n"

# What darknet.py does: it looks each function up in the library itself, past any hook on it.
APP = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1], getattr(ctypes, sys.argv[2]))
library.load_network(sys.argv[3].encode(), sys.argv[4].encode() if sys.argv[4:] else None, 0)
print("loaded")
"""


def output_of(*command):
    return subprocess.check_output(command, text=True).strip()


class Commands(Workshop):
    def setUp(self):
        super().setUp()
        self.write("net.cfg", CFG)

    def app(self, *files, mode="RTLD_GLOBAL", darkconv=DARKCONV, **variables):
        python = (sys.executable, "-c", APP, LIBRARY, mode, *files)
        return self.start(darkconv, "run", "--root", LIBRARY, "--", *python, **variables)

    def test_python_gets_the_plugin_however_it_opens_darknet(self):
        for mode in ("RTLD_GLOBAL", "RTLD_LOCAL"):
            result = self.app("net.cfg", mode=mode)
            self.expect(result, 0, "took over 1 of 1")
            self.assertNotIn("darkconv", result.stdout)

    def test_a_notebook_can_load_the_plugin_itself(self):
        first = f"import ctypes; ctypes.CDLL({PLUGIN!r}, ctypes.RTLD_GLOBAL)"
        result = self.start(sys.executable, "-c", first + APP, LIBRARY, "RTLD_GLOBAL", "net.cfg")
        self.expect(result, 0, "took over 1 of 1")

    def test_python_gets_the_checks(self):
        (self.folder / "model").write_text(CFG.replace("leaky", "laeky"))
        self.expect(self.app("model"), 1, "model:9:12: error")
        (self.folder / "cut").write_bytes(bytes([0, 0, 0, 0, 2]) + bytes(35))
        self.expect(self.app("net.cfg", "cut"), 1, "cut does not fit net.cfg")

    def test_off_is_stock_and_other_values_are_refused(self):
        result = self.app("net.cfg", DARKCONV="off")
        self.expect(result, 0, "this is stock Darknet")
        self.assertNotIn("took over", result.stderr)
        self.expect(self.app("net.cfg", DARKCONV="0"), 1, "it takes on or off")

    def test_the_command_works_from_a_folder_with_a_space(self):
        (self.folder / "a b").mkdir()
        shutil.copy(PLUGIN, self.folder / "a b")
        self.expect(self.app("net.cfg", darkconv=shutil.copy(DARKCONV, self.folder / "a b")), 0, "took over")

    def test_other_programs_run_untouched(self):
        result = self.start(DARKCONV, "run", "--root", LIBRARY, "sh", "-c", "sort net.cfg | head -n 1; exit 7")
        self.assertEqual((result.returncode, result.stderr, len(result.stdout.splitlines())), (7, "", 1))
        self.expect(self.start(DARKCONV, "run", "--root", LIBRARY, "./absent"), 2, "cannot run ./absent")
        self.expect(self.start(DARKCONV, "run", "--root", ".", "true"), 2, "no libdarknet.so in .")

    @only_if(EXECUTABLE.exists() and b"dc_darknet_attach" not in EXECUTABLE.read_bytes())
    def test_an_executable_is_out_of_reach_and_says_so(self):
        self.expect(self.start(DARKCONV, "run", EXECUTABLE, "ops", "net.cfg"), 2, "darkconv-darknet.mk")
        self.expect(self.start(EXECUTABLE, "ops", "net.cfg", preload=PLUGIN), 0, "running as stock")
        self.expect(self.start(EXECUTABLE, "ops", "net.cfg", preload=PLUGIN, DARKCONV="on"), 1, "cannot reach")

    def test_darknets_command_line(self):
        result = self.start(DARKCONV, "darknet", "--root", LIBRARY, "ops", "net.cfg", "-i", "-1")
        if HOST == "alexeyab":
            self.expect(result, 0, "took over 1 of 1")
            self.assertIn("Floating Point Operations", result.stdout)
        else:
            self.expect(result, 2, "darkconv-darknet.mk")

    @only_if(HOST == "alexeyab")
    def test_the_link_time_files_hook_a_program(self):
        """A stand-in for Darknet's build, whose one object calls into the library."""
        folder = Path(output_of(DARKCONV, "darknet", "--link-dir"))
        (self.folder / "main.c").write_text(
            "#include <darknet.h>\nnetwork make_network(int);\nint get_network_output_size(network);\n"
            "float train_network(network, data), (*kept)(network, data) = train_network;\n"
            "int main(void) { return get_network_output_size(make_network(1)); }\n"
        )
        (self.folder / "Makefile").write_text(
            f"EXEC=app\n$(EXEC): main.c\n\t{CC} -I$(HOST_INCLUDE) $^ -o $@ $(LDFLAGS) -Wl,--no-as-needed {LIBRARY}\n"
        )
        (self.folder / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.21)\nproject(Darknet C)\ninclude_directories($ENV{HOST_INCLUDE})\n"
            f"link_libraries(-Wl,--no-as-needed {LIBRARY})\nadd_library(dark main.c)\nadd_executable(darknet main.c)\n"
        )
        include = f"-DCMAKE_PROJECT_INCLUDE={folder}/darkconv-darknet.cmake"
        for step in (
            ["make"],
            ["make", "-f", folder / "darkconv-darknet.mk"],
            ["cmake", "-B", "built", f"-DCMAKE_C_COMPILER={CC}", include],
            ["cmake", "--build", "built"],
        ):
            subprocess.run(step, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)
        for program in ("./app", "built/darknet"):
            self.expect(self.start(program), 0, "took over 1 of 1")

    def test_other_structs_are_refused(self):
        header = (Path(os.environ["HOST_INCLUDE"]) / "darknet.h").read_text()
        edits = [("float *squared;", "`layer` has another size"), ("float epoch;", "fields of `network`")]
        if HOST == "alexeyab":
            edits.append(("size_t workspace_size_limit;", "`network` has another size"))
        for field, message in edits:
            pattern = re.escape(field).replace(r"\*", r"\* ?")
            (self.folder / "darknet.h").write_text(re.sub(pattern, r"double added; \g<0>", header, count=1))
            fork = self.folder / "fork.so"
            output_of(
                CC, "-shared", "-fPIC", f"-I{self.folder}", f"-DDC_HOST_{HOST}", HERE / "other_structs.c", "-o", fork
            )
            call = f"import ctypes; ctypes.CDLL({str(fork)!r}); ctypes.CDLL(None).dc_darknet_attach(None)"
            self.expect(self.start(sys.executable, "-c", call, preload=PLUGIN), 1, message)

    @only_if(DEMO.exists() and LIBRARY in output_of("ldd", DEMO))
    def test_the_demonstration_learns(self):
        data = Path("/usr/share/datasets/fashion-mnist")
        if not data.exists():
            self.skipTest("Fashion-MNIST is not installed")
        layers = "[convolutional]\nbatch_normalize=1\nfilters=8\nsize=3\nstride=2\nactivation=leaky\n"
        head = "[convolutional]\nfilters=10\nsize=13\nactivation=linear\n[softmax]\n"
        net = CFG.split("[conv")[0].replace("batch=1", "batch=16").replace("=8", "=28")
        (self.folder / "net.cfg").write_text(net + "learning_rate=0.01\nmax_batches=500\n" + layers + head)
        result = self.start(DARKCONV, "run", DEMO, data, "net.cfg", "600", DARKNET_ROOT="/absent")
        self.expect(result, 0, "took over 2 of 2")
        self.assertGreater(float(result.stdout.split()[-1]), 72)


if __name__ == "__main__":
    unittest.main()
