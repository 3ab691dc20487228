#include "cli/transfer.h"

#include <darkconv/torch.h>

static char *folder;
static int code_only, force;

static int run(int count, const char **args) {
    if (!folder || !*folder) return cli_fail(CLI_USAGE, "export needs --out DIR");
    if (code_only && count > 1) return cli_fail(CLI_USAGE, "--code-only takes no weights file");
    cli_cfg cfg = cli_begin_transfer(args[0]);
    dc_export_options options = {.weights = args[1], .code_only = code_only, .force = force};
    dc_status status = DC_OK;
    if (cfg.status == CLI_OK) status = dc_torch_export(cfg.network, folder, &options, cfg.diagnostics);
    return cli_end_transfer(&cfg, status);
}

const cli_command cli_export = {
    .name = "export",
    .summary = "Write a network as a PyTorch model.py and its model.safetensors",
    .usage = "FILE.cfg [FILE.weights] --out DIR",
    .description = "In Python, model.load() gives the module in eval mode. Calling it returns the raw\n"
                   "input of each head, and its decode() turns those into Darknet's boxes.\n"
                   "A layer with no exact equivalent is refused, and then nothing is written.\n"
                   "Nor is anything if DIR has a different model.py or model.safetensors, unless\n"
                   "--force is given.",
    .examples = (const cli_example[]){{"darkconv export yolov4.cfg yolov4.weights --out yolov4", "A trained model"},
                                      {"darkconv export yolov4.cfg --out fresh", "A freshly initialised one"},
                                      {0}},
    .options = (const struct poptOption[]){{"out", 'o', POPT_ARG_STRING, &folder, 0, "The folder to write into", "DIR"},
                                           {"code-only", '\0', POPT_ARG_NONE, &code_only, 0,
                                            "Write model.py, and leave model.safetensors alone", NULL},
                                           {"force", '\0', POPT_ARG_NONE, &force, 0,
                                            "Replace files in DIR that have other contents", NULL},
                                           CLI_CFG_OPTIONS,
                                           POPT_TABLEEND},
    .min_args = 1,
    .max_args = 2,
    .run = run,
};
