#include "cli/transfer.h"

#include <darkconv/torch.h>

static char *weights;

static int run(int count, const char **args) {
    (void)count;
    if (!weights || !*weights) return cli_fail(CLI_USAGE, "import needs --out FILE.weights");
    cli_cfg cfg = cli_begin_transfer(args[0]);
    dc_status status = DC_OK;
    if (cfg.status == CLI_OK) status = dc_torch_import(cfg.network, args[1], weights, cfg.diagnostics);
    return cli_end_transfer(&cfg, status);
}

const cli_command cli_import = {
    .name = "import",
    .summary = "Turn an exported model's safetensors back into Darknet weights",
    .usage = "FILE.cfg FILE.safetensors --out FILE.weights",
    .description = "Every tensor must be there, in float32 and in the shape that the cfg calls for.\n"
                   "If one is not, nothing is written.",
    .examples = (const cli_example[]){{"darkconv import yolov4.cfg trained.safetensors --out trained.weights",
                                       "Weights that Darknet loads, after training in PyTorch"},
                                      {0}},
    .options = (const struct poptOption[]){{"out", 'o', POPT_ARG_STRING, &weights, 0, "The file to write", "FILE"},
                                           CLI_CFG_OPTIONS,
                                           POPT_TABLEEND},
    .min_args = 2,
    .max_args = 2,
    .run = run,
};
