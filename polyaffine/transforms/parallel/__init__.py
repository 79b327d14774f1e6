"""The parts of `parallelize`: what each loop needs, and the text that gives it that."""
