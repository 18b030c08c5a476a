@int_type = external constant ptr
declare void @may_throw()
declare i32 @personality(...)

define i32 @catches() personality ptr @personality {
  invoke void @may_throw() to label %fine unwind label %pad
fine:
  ret i32 0
pad:
  %caught = landingpad { ptr, i32 } cleanup catch ptr @int_type catch ptr null
  %selector = extractvalue { ptr, i32 } %caught, 1
  ret i32 %selector
}
