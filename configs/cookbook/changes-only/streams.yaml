inputs:
  input:
    topic: pumps/{pump}
