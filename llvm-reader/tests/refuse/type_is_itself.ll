%t = type %t
