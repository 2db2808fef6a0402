"""`python -m kueue_appwrapper`, which is how the image starts."""

import os
import signal

# The kernel drops a signal that PID 1 has no handler for. This one ends us as the default action
# would. It serves through the slow imports and the wait for the API server, while there is
# nothing to clean up, and then kopf replaces it.
if os.getpid() == 1:
    signal.signal(signal.SIGTERM, lambda number, _: os._exit(128 + number))
# The image starts us with SIGTERM blocked, so one that came before this line is delivered now.
if os.name == "posix":
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})

from kueue_appwrapper.cli.main import main

main()
