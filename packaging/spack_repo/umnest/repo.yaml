repo:
  namespace: umnest
  api: v2.0
