//! hashcat's SHA-256 and SHA-512 kernels, which must find the one of their inputs that has a given digest.

use super::{Program, opencl};
use amdgpu_simulator::{CodeObject, Device, Grid, Run, Value};
use anyhow::{Result, ensure};
use sha2::{Digest, Sha256, Sha512};
use std::path::PathBuf;

const SETTINGS: &str = "KERNEL_STATIC XM2S(x)=#x M2S(x)=XM2S(x) LOCAL_MEM_TYPE=1 VENDOR_ID=2147483648 DEVICE_TYPE=4 \
    CUDA_ARCH=0 VECT_SIZE=1 DGST_R0=0 DGST_R1=3 DGST_R2=2 DGST_R3=1 DGST_ELEM=4 KERN_TYPE=0 ATTACK_EXEC=11 \
    ATTACK_KERN=3 ATTACK_MODE=3 FIXED_LOCAL_SIZE=8 _unroll";

const SHA_256: u32 = 1400;
const SHA_512: u32 = 1700;
const INPUTS: usize = 64;
const INPUT_BYTES: usize = 256;

/// The positions of the kernels' arguments. The others point to zeros, which ask for no change to an input.
const WORDS: usize = 0;
const FOUND: usize = 14;
const DIGESTS: usize = 15;
const COUNT: usize = 19;
const PARAMETERS: usize = 24;

struct Search {
    hash: u32,
    attack: u32,
}

pub fn programs() -> impl Iterator<Item = Box<dyn Program>> {
    [SHA_256, SHA_512].into_iter().flat_map(|hash| [0, 1, 3].map(|attack| Box::new(Search { hash, attack }) as _))
}

/// Their lengths differ, and reach past one block of either hash.
fn input(index: usize) -> Vec<u8> {
    (0..1 + index * 9 / 4).map(|position| b'!' + ((index * 7 + position * position) % 90) as u8).collect()
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Search {
    /// The four words of a digest that the kernel compares.
    fn digest(&self, input: &[u8]) -> [u32; 4] {
        let (digest, words) = match self.hash {
            SHA_256 => (Sha256::digest(input).to_vec(), [0, 1, 2, 3]),
            _ => (Sha512::digest(input).to_vec(), [15, 6, 7, 14]),
        };
        words.map(|word| u32::from_be_bytes(digest.as_chunks().0[word]))
    }

    fn record(&self, mut input: Vec<u8>) -> Vec<u8> {
        let length = bytes(&[input.len() as u32]);
        input.resize(INPUT_BYTES, 0);
        if self.attack == 3 {
            input.chunks_mut(4).for_each(<[u8]>::reverse);
        }
        [input, length].concat()
    }

    fn find(&self, object: &CodeObject, wanted: usize) -> Result<Run> {
        let (mut device, mut contents) = (Device::new(object), vec![vec![0; 1024]; PARAMETERS + 1]);
        contents[WORDS] = (0..INPUTS).flat_map(|index| self.record(input(index))).collect();
        contents[DIGESTS] = bytes(&self.digest(&input(wanted)));
        // One variation of each input, one digest, and the number of inputs.
        contents[PARAMETERS] = bytes(&[0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0, INPUTS as u32, 0]);
        let addresses = Vec::from_iter(contents.iter().map(|own| device.buffer(own)));
        let grid = Grid::new([INPUTS as u32, 1, 1], [INPUTS as u32, 1, 1]);
        let run =
            device.launch(&self.kernel(), grid, &Vec::from_iter(addresses.iter().copied().map(Value::Address)))?;
        ensure!(device.read(addresses[COUNT], 4)? == bytes(&[1]), "input {wanted} does not get its digest");
        ensure!(
            device.read(addresses[FOUND], 4)? == bytes(&[wanted as u32]),
            "another input gets the digest of {wanted}"
        );
        Ok(run)
    }
}

impl Program for Search {
    fn name(&self) -> String {
        format!("m{:05}_a{}-pure", self.hash, self.attack)
    }

    fn kernel(&self) -> String {
        format!("m{:05}_sxx", self.hash)
    }

    fn bitcode(&self, processor: &str) -> Result<PathBuf> {
        let folder = opencl::unpacked("hashcat-data")?.join("usr/share/hashcat/OpenCL");
        let mut flags = Vec::from_iter(SETTINGS.split_whitespace().map(|own| format!("-D{own}")));
        flags.extend(["-I", "-DINCLUDE_PATH="].map(|flag| format!("{flag}{}", folder.display())));
        let (name, kernels) = (self.name(), [self.kernel(), self.kernel().replace("sxx", "mxx")]);
        let source = folder.join(&name).with_extension("cl");
        opencl::bitcode(processor, &format!("kernels/{name}"), &source, &flags, &kernels.each_ref().map(String::as_str))
    }

    fn check(&self, object: &CodeObject) -> Result<Run> {
        [2, 25, 50].into_iter().try_for_each(|wanted| self.find(object, wanted).map(drop))?;
        self.find(object, INPUTS - 1)
    }
}
