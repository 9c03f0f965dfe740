def small_and_large(folder, only):
    return []
