"""What pasted or very short logs show, where they are too short for a detector's threshold."""
