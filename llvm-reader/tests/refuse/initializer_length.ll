@a = global [2 x i8] [i8 1]
