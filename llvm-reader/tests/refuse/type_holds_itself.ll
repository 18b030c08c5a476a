%t = type { i8, %t }
