"""Playing a recording to a running node, and reporting what came back."""
