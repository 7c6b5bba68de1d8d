"""What the commands share: execution, stages, resumable work and annotations."""
