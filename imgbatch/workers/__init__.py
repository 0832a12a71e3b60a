"""Where the engine runs: in this process, on local processes, or on Ray."""
