def darken(pixels):
    return pixels // 2
