"""What users hold and call: a thin facade over the other packages."""
