"""What Windows and POSIX systems do differently. The two modules have the same names."""

import sys

if sys.platform == "win32":
    from imgbatch.system.windows import *  # noqa: F403
else:
    from imgbatch.system.posix import *  # noqa: F403
