; flags: -O0 -code-model=large -relocation-model=static
@data = external dso_local global i32

define double @far() nounwind {
  store i32 1, ptr @data
  ret double 0x400921FB54442D18
}
