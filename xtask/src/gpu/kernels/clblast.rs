//! CLBlast's products of matrices and vectors. The numbers are small integers, so the results are exact.

use super::{Program, opencl};
use crate::cache;
use crate::shell::{Job, command, files_in, run};
use amdgpu_simulator::{CodeObject, Device, Grid, Run, Value};
use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::PathBuf;

const ALPHA: f32 = 2.0;
const BETA: f32 = -3.0;

const GEMM: &str = "level3/level3 level3/xgemm_part1 level3/xgemm_part2 level3/xgemm_part3 level3/xgemm_part4";
const DIRECT: &str = "level3/level3 level3/xgemm_direct_part1 level3/xgemm_direct_part2 level3/xgemm_direct_part3";
const TILED: &str = "MWG=64 NWG=64 KWG=16 MDIMC=16 NDIMC=8 MDIMA=16 NDIMB=16 KWI=2 VWM=4 VWN=4 SA=1 SB=1";
const TILED_DIRECT: &str = "WGD=32 KWID=2 VWMD=2 VWND=2";

/// Computes `C = ALPHA A B + BETA C`, where `A` is `m` by `k`, and `B` is stored by rows.
#[derive(Clone, Copy)]
struct Product {
    name: &'static str,
    kernel: &'static str,
    files: &'static str,
    settings: &'static str,
    /// `m`, `n` and `k`.
    sizes: [usize; 3],
    /// The part of `C` that a work-group computes, and its work-items.
    tile: [u32; 2],
    group: [u32; 2],
}

const PLAIN: Product = Product {
    name: "xgemm",
    kernel: "Xgemm",
    files: GEMM,
    settings: "",
    sizes: [32, 24, 64],
    tile: [8, 8],
    group: [8, 8],
};
const UNALIGNED: Product =
    Product { name: "xgemm-direct", kernel: "XgemmDirectNN", files: DIRECT, sizes: [70, 38, 50], ..PLAIN };
const WITH_VECTOR: Product = Product {
    name: "xgemv",
    kernel: "Xgemv",
    files: "level2/xgemv",
    sizes: [100, 1, 150],
    tile: [64, 1],
    group: [64, 1],
    ..PLAIN
};

const PRODUCTS: [Product; 5] = [
    PLAIN,
    Product { name: "xgemm-tiled", settings: TILED, sizes: [128, 64, 64], tile: [64, 64], group: [16, 8], ..PLAIN },
    UNALIGNED,
    Product { name: "xgemm-direct-tiled", settings: TILED_DIRECT, tile: [32, 32], ..UNALIGNED },
    WITH_VECTOR,
];

pub fn programs() -> impl Iterator<Item = Box<dyn Program>> {
    PRODUCTS.into_iter().map(|product| Box::new(product) as _)
}

fn sources() -> Result<PathBuf> {
    cache::entry("clblast", (), |out| {
        let job = Job::new()?;
        crate::ci::download_source("clblast", &job.path(""))?;
        let tarball = files_in(&job.path(""), "gz")?.pop().context("no upstream tarball")?;
        fs::create_dir(out)?;
        run(&mut command!("tar", "-xf", tarball, "-C", out, "--strip-components=3", "--wildcards", "*/src/kernels"))
            .map(drop)
    })
}

fn bytes(numbers: &[f32]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

impl Program for Product {
    fn name(&self) -> String {
        self.name.to_owned()
    }

    fn kernel(&self) -> String {
        self.kernel.to_owned()
    }

    fn bitcode(&self, processor: &str) -> Result<PathBuf> {
        let folder = sources()?;
        let source = cache::entry(format!("clblast-joined/{}.cl", self.name), self.files, |out| {
            let files = ["common"].into_iter().chain(self.files.split(' '));
            let texts = files.map(|file| fs::read_to_string(folder.join(file).with_extension("opencl")));
            Ok(fs::write(out, texts.collect::<Result<String, _>>()?.replace("\nR\"(", "\n").replace("\n)\"", "\n"))?)
        })?;
        let flags = ["PRECISION=32"].into_iter().chain(self.settings.split_whitespace()).map(|own| format!("-D{own}"));
        opencl::bitcode(processor, &format!("kernels/{}", self.name), &source, &Vec::from_iter(flags), &[self.kernel])
    }

    fn check(&self, object: &CodeObject) -> Result<Run> {
        let ([m, n, k], mut device) = (self.sizes, Device::new(object));
        let numbers = |count: usize, seed: usize| {
            Vec::from_iter((0..count).map(|index| (index * index * seed % 19) as f32 - 9.0))
        };
        let [a, b, c] = [numbers(m * k, 3), numbers(k * n, 5), numbers(m * n, 7)];
        let addresses = [&a, &b, &c].map(|matrix| device.buffer(&bytes(matrix)));
        let value = |word| match word {
            "alpha" => Value::Bytes(bytes(&[ALPHA])),
            "beta" => Value::Bytes(bytes(&[BETA])),
            _ => match (
                ["A", "B", "C"].iter().position(|own| *own == word),
                ["0", "1", "m", "n", "k"].iter().position(|own| *own == word),
            ) {
                (Some(matrix), _) => Value::Address(addresses[matrix]),
                (_, number) => {
                    Value::Bytes(([0, 1, m, n, k][number.expect("it is a number")] as u32).to_le_bytes().into())
                }
            },
        };
        let arguments = match self.kernel {
            "Xgemm" => "m n k alpha beta A B C 0 0",
            "Xgemv" => "m k alpha beta 0 A 0 m B 0 1 C 0 1 0 0 0 0",
            _ => "m n k alpha beta A 0 m B 0 n C 0 m 0 0 0",
        };
        let [width, height] = [0, 1].map(|axis| (self.sizes[axis] as u32).div_ceil(self.tile[axis]) * self.group[axis]);
        let grid = Grid::new([width, height, 1], [self.group[0], self.group[1], 1]);
        let run = device.launch(self.kernel, grid, &Vec::from_iter(arguments.split(' ').map(value)))?;
        let product =
            |row: usize, column: usize| (0..k).map(|step| a[step * m + row] * b[step * n + column]).sum::<f32>();
        let expected = (0..m * n).map(|index| ALPHA * product(index % m, index / m) + BETA * c[index]);
        let found = device.read(addresses[2], 4 * m * n)?.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        ensure!(found.eq(expected), "the product is wrong");
        Ok(run)
    }
}
