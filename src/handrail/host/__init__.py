"""Everything that touches the machine: files, history, processes and the network."""
