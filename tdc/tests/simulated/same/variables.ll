; What the loader relocates: a table of addresses, constants, and variables of each kind.
; processors: gfx1100 gfx942
target triple = "amdgcn-amd-amdhsa"

@first = addrspace(1) global i32 11
@second = internal addrspace(1) global [2 x i32] [i32 22, i32 33]
@zeros = protected addrspace(1) global [2000 x i32] zeroinitializer
@table = addrspace(1) global [2 x ptr addrspace(1)] [ptr addrspace(1) @first, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @second, i32 1)]
@constants = private addrspace(4) constant [3 x i32] [i32 3, i32 5, i32 7]

define i32 @combine(i32 %a, i32 %b) noinline {
  %product = mul i32 %a, %b
  ret i32 %product
}

define amdgpu_kernel void @test(ptr addrspace(1) %buffer) "amdgpu-flat-work-group-size"="64,64" {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = getelementptr [64 x i32], ptr addrspace(1) %buffer, i32 %id
  %which = and i32 %id, 1
  %entry = getelementptr ptr addrspace(1), ptr addrspace(1) @table, i32 %which
  %place = load ptr addrspace(1), ptr addrspace(1) %entry
  %found = load i32, ptr addrspace(1) %place
  %count = atomicrmw add ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @zeros, i32 900), i32 0 monotonic
  %fixed = getelementptr i32, ptr addrspace(4) getelementptr (i32, ptr addrspace(4) @constants, i32 1), i32 %which
  %number = load i32, ptr addrspace(4) %fixed
  %some = add i32 %found, %count
  %all = call i32 @combine(i32 %some, i32 %number)
  store i32 %all, ptr addrspace(1) %own
  ret void
}
