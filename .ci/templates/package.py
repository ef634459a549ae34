import platform

from spack.package import *

# The address and the SHA-256 of the archive for each system and CPU.
ARCHIVES = {
@ARCHIVES@
}


class Hangdump(Package):
    """@SUMMARY@."""

    homepage = "@URL@"

    license("Apache-2.0")

    archive = ARCHIVES.get((platform.system(), platform.machine()))
    if archive:
        version("@VERSION@", url=archive[0], sha256=archive[1])

    sanity_check_is_file = ["bin/hangdump"]

    def install(self, spec: "Spec", prefix: "Prefix") -> None:
        install_tree("bin", prefix.bin)
        install_tree("share", prefix.share)
