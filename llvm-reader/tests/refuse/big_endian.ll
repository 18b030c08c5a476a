target datalayout = "E-i64:64"
