pub mod opencl; pub mod piglit;
