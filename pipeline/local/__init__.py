"""Work on this machine: the runner, its work folder, and the checks that come before it."""
