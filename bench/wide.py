def compare(*a):
    pass
