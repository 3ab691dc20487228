"""`darkconv darknet` around a stand-in for Darknet's command line, and the DARKCONV* variables."""

import os
import shutil
import unittest

from workshop import DARKCONV, LIBRARY, Workshop, classifier

COMMAND_LINE = os.environ["COMMAND_LINE"]


class Launcher(Workshop):
    def darknet(self, *arguments, root=COMMAND_LINE, **variables):
        return self.start(DARKCONV, "darknet", "--root", root, *arguments, **variables)

    def facts(self, *arguments, **variables):
        result = self.darknet(*arguments, **variables)
        self.expect(result, 0)
        return dict(line.split("=", 1) for line in result.stdout.splitlines())

    def test_a_fatal_message_and_its_status_are_darknets(self):
        (self.folder / "a b:c").mkdir()
        for root in (COMMAND_LINE, shutil.copy(COMMAND_LINE, self.folder / "a b:c")):
            for setting in ("on", "off"):
                self.expect(self.darknet("fail", root=root, DARKCONV=setting), 3, "Darknet's own message\n")

    def test_programs_that_darknet_starts_do_not_get_it_preloaded(self):
        preload = self.facts("ops")["preload"]
        self.assertIn("libdarkconv", preload)
        self.assertNotIn(COMMAND_LINE, preload)

    def test_darknets_options_pass_wherever_they_are(self):
        for line in ("-i 0 detector test", "-cuda_debug_sync -i 1 ops", "-height 3 ops", "ops --root x -h"):
            self.assertEqual(self.facts(*line.split())["arguments"], line)
        self.expect(self.darknet("--roots", "ops"), 2, "--roots: unknown option")

    def test_inner_outputs_are_kept_only_for_sub_commands_that_read_them(self):
        for line in ("detector train", "-i 1 detector map", "classifier valid", "detect", "speed"):
            self.assertEqual(self.facts(*line.split())["outputs"], "heads", line)
        for line in ("nightmare", "classifier try", "detector draw", "detector", "-i", "-i 0", "new_in_a_fork"):
            self.assertEqual(self.facts(*line.split())["outputs"], "", line)
        self.assertEqual(self.facts("detector", "train", DARKCONV_OUTPUTS="all")["outputs"], "all")

    def test_binding_openmp_threads_does_not_pin_the_run(self):
        for variables in ({"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "cores"}):
            self.assertEqual(int(self.facts("ops", **variables)["cpus"]), len(os.sched_getaffinity(0)))

    def test_a_darknet_that_this_build_lacks_gets_the_command_to_run(self):
        root = self.folder.resolve() / "my darknet"
        (root / "include").mkdir(parents=True)
        shutil.copy(LIBRARY, root / "libdarknet.so")
        result = self.start(shutil.copy(DARKCONV, self.folder), "darknet", "--root", root, "ops")
        self.expect(result, 2, f"cmake -S . -B build -DDARKNET_ROOT='{root}'")

    def test_the_command_refuses_a_mistyped_value_and_warns_of_a_mistyped_name(self):
        self.write("net.cfg", classifier())
        self.expect(self.start(DARKCONV, "check", "net.cfg", DARKCONV_ISA="avx"), 2, "neon, avx2 or avx512")
        self.expect(self.start(DARKCONV, "check", "net.cfg", DARKCONV_SIA="avx2"), 0, "DARKCONV_SIA has no effect")
        self.expect(self.start(DARKCONV, "check", "net.cfg", darkconv_isa="avx2"), 0, "darkconv_isa has no effect")
        self.expect(self.start(DARKCONV, "check", "net.cfg", DARKCONV_CACHE_MB="2G"), 2, "a whole number")
        lacked = "avx2" if os.uname().machine == "aarch64" else "neon"
        self.expect(self.start(DARKCONV, "check", "net.cfg", DARKCONV_ISA=lacked), 0, "which this CPU lacks")
        result = self.start(DARKCONV, "check", "net.cfg", DARKCONV_ISA="Scalar", DARKCONV_CACHE_MB="20")
        self.assertEqual((result.returncode, result.stderr), (0, ""))


if __name__ == "__main__":
    unittest.main()
