"""The network that reads whole documents, and its inputs."""
