"""The statuses that the command exits with, besides 0 and 1."""

# As a shell reports SIGINT and SIGPIPE.
EXIT_INTERRUPTED, EXIT_CLOSED_PIPE = 130, 141
