inputs:
  input:
    topic: shellies/{device}/sensor/{quantity}
    format: text
