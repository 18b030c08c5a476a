//! What a loader reads: a descriptor for each kernel, and a note of metadata for all.

use crate::arguments::{Entries, map};
use crate::inputs::Input;
use crate::names::{FEATURE_gfx11, FEATURE_gfx942};
use crate::occupancy::{largest_group, occupancy, registers_in_calls};
use crate::resources::{self, Resources};
use backend_core::ids::Span;
use backend_core::ir::{Address, Linkage, Module, Reference, Symbol, SymbolId, SymbolKind, Variable, Visibility};
use backend_core::object::Body;
use backend_core::target::{Report, Simt, Target};
use backend_core::{Error, Result, bail};
use rmpv::Value;

const HSA: u8 = 64;
const METADATA_NOTE: u32 = 32;
const DESCRIPTOR_BYTES: usize = 64;
/// The properties that ask for the scratch resource, and for where flat accesses find scratch.
const BUFFERED_SCRATCH: u32 = 1 | 1 << 5;
const KERNEL_ALIGNMENT: u32 = 256;
const MOST_SHARED_BYTES: u32 = 1 << 16;

struct Kernel<'a> {
    target: &'a Target,
    simt: &'a Simt,
    symbol: SymbolId,
    info: &'a [i64],
    needs: Resources,
    accumulators: u32,
}

pub fn describe(target: &Target, module: &mut Module, bodies: &[Body]) -> Result<Vec<Report>> {
    let version = module.flags.iter().find(|flag| flag.0 == "amdhsa_code_object_version").map_or("600", |flag| &flag.1);
    module.system = match version {
        "500" => Some((HSA, 3)),
        "600" => Some((HSA, 4)),
        other => return Err(Error::unsupported(format_args!("code object version {other}"))),
    };
    let (simt, mut reports, mut kernels) = (crate::simt(target), Vec::new(), Vec::new());
    for (&(code, compiled), needs) in bodies.iter().zip(resources::with_callees(target, module, bodies)) {
        if !compiled.interface.is_empty() {
            let mut kernel = Kernel {
                target,
                simt,
                symbol: compiled.symbol,
                info: &code.info[compiled.info],
                needs,
                accumulators: 0,
            };
            kernel.settle(module).map_err(|error| error.in_function(module.display_name(compiled.symbol)))?;
            kernels.push(kernel.metadata(module, &code.data[compiled.interface])?);
            reports.push(kernel.report(module));
            kernel.add_descriptor(module);
        }
    }
    let processor =
        crate::PROCESSORS.iter().find(|own| own.1.default_features == target.default_features).map_or("", |own| own.0);
    let replay = if target.default_features & FEATURE_gfx11 == 0 { ":xnack-" } else { "" };
    let metadata = map(vec![
        ("amdhsa.kernels", Value::Array(kernels)),
        ("amdhsa.target", format!("amdgcn-amd-amdhsa--{processor}{replay}").into()),
        ("amdhsa.version", Value::Array(vec![1.into(), 2.into()])),
    ]);
    add_note(module, &metadata)?;
    Ok(reports)
}

fn add_note(module: &mut Module, metadata: &Value) -> Result<()> {
    let mut packed = Vec::new();
    rmpv::encode::write_value(&mut packed, metadata).map_err(Error::new)?;
    let header = [7, packed.len() as u32, METADATA_NOTE].map(u32::to_le_bytes);
    let mut bytes = [header.as_flattened(), b"AMDGPU\0\0", &packed].concat();
    bytes.resize(bytes.len().next_multiple_of(4), 0);
    let [name, section] = ["amdgpu.metadata", ".note"].map(|text| Span::push(&mut module.names, text.bytes()));
    let kind =
        SymbolKind::Variable(Variable { size: bytes.len() as u64, is_constant: true, bytes, ..Variable::default() });
    module.symbols.push(Symbol {
        name,
        section,
        kind,
        is_defined: true,
        linkage: Linkage::Private,
        alignment: 4,
        ..Symbol::default()
    });
    Ok(())
}

impl Kernel<'_> {
    fn noted(&self, name: &str) -> u32 {
        self.simt.noted(self.info, name) as u32
    }

    fn has(&self, feature: u64) -> bool {
        self.target.default_features & feature != 0
    }

    /// Adds the registers that the hardware writes, and those that a callee outside the module may take.
    fn settle(&mut self, module: &Module) -> Result<()> {
        let foreign = registers_in_calls(self.target, module.attributes_of(self.symbol));
        let group_ids = [Input::GroupIdX, Input::GroupIdY, Input::GroupIdZ].map(|input| self.noted(input.name()));
        let preloaded =
            group_ids.into_iter().fold(self.noted("user_registers").max(self.noted("wave_offset")), u32::max);
        // VCC is counted; before gfx11 so are the flat scratch base and the XNACK mask.
        self.needs.scalars = self.needs.scalars.max(preloaded) + if self.has(FEATURE_gfx11) { 2 } else { 6 };
        let [vectors, accumulators] =
            if self.needs.leaves_module { foreign } else { [self.noted("item_dimensions").max(1), 0] };
        self.needs.vectors = self.needs.vectors.max(vectors);
        self.accumulators = self.noted("accumulators").max(accumulators);
        if self.noted("shared_bytes") > MOST_SHARED_BYTES {
            bail!(
                "it needs {} bytes of shared memory, and a work-group has {MOST_SHARED_BYTES}",
                self.noted("shared_bytes")
            );
        }
        if self.needs.stack_bytes > u64::from((1 << 23) / self.simt.limit("lanes")) {
            bail!("its stack of {} bytes is more than a work-item can have", self.needs.stack_bytes);
        }
        Ok(())
    }

    /// How much of the register file it takes.
    fn all_vectors(&self) -> u32 {
        match self.accumulators {
            count @ 1.. if self.has(FEATURE_gfx942) => self.needs.vectors.next_multiple_of(4) + count,
            count => self.needs.vectors.max(count),
        }
    }

    fn report(&self, module: &Module) -> Report {
        let Resources { scalars, vectors, stack_bytes, .. } = self.needs;
        let (waves, limited_by) = occupancy(
            self.simt,
            module.attributes_of(self.symbol),
            self.noted("shared_bytes"),
            scalars,
            self.all_vectors(),
        );
        let figures = [
            ("scalar_registers", scalars),
            ("vector_registers", vectors),
            ("accumulators", self.accumulators),
            ("scalar_spills", self.noted("scalar_spills")),
            ("vector_spills", self.noted("vector_spills")),
            ("scratch_bytes", stack_bytes as u32),
            ("shared_bytes", self.noted("shared_bytes")),
            ("occupancy", waves),
        ];
        let figures = figures.map(|(name, number)| (name, number.into())).into();
        Report { name: module.display_name(self.symbol).into_owned(), figures, limited_by }
    }

    fn metadata(&self, module: &Module, mut interface: &[u8]) -> Result<Value> {
        let (name, attributes) = (module.display_name(self.symbol), module.attributes_of(self.symbol));
        let mut entries: Entries = vec![
            (".name", (*name).into()),
            (".symbol", format!("{name}.kd").into()),
            (".group_segment_fixed_size", self.noted("shared_bytes").into()),
            (".private_segment_fixed_size", self.needs.stack_bytes.into()),
            (".uses_dynamic_stack", self.needs.is_unbounded.into()),
            (".kernarg_segment_size", self.noted("argument_bytes").into()),
            (".kernarg_segment_align", self.noted("argument_alignment").into()),
            (".max_flat_workgroup_size", largest_group(attributes).into()),
            (".sgpr_count", self.needs.scalars.into()),
            (".vgpr_count", self.all_vectors().into()),
            (".sgpr_spill_count", self.noted("scalar_spills").into()),
            (".vgpr_spill_count", self.noted("vector_spills").into()),
            (".wavefront_size", self.simt.limit("lanes").into()),
            if self.has(FEATURE_gfx11) {
                (".workgroup_processor_mode", 1.into())
            } else {
                (".agpr_count", self.accumulators.into())
            },
        ];
        let is_uniform = attributes.and_then(|own| own.get("uniform-work-group-size")) == Some("true");
        entries.extend(is_uniform.then(|| (".uniform_work_group_size", 1.into())));
        let (Value::Map(mut all), Ok(Value::Map(known))) = (map(entries), rmpv::decode::read_value(&mut interface))
        else {
            bail!("the interface of `{name}` is no map");
        };
        all.extend(known);
        all.sort_by(|a, b| a.0.as_str().cmp(&b.0.as_str()));
        Ok(Value::Map(all))
    }

    /// Its words from `COMPUTE_PGM_RSRC3` on.
    fn settings(&self) -> [u32; 4] {
        let Resources { scalars, vectors, stack_bytes, is_unbounded, .. } = self.needs;
        let takes = |input: Input| u32::from(self.noted(input.name()) != 0);
        let denormals = |name| if self.noted(name) == 0 { 3 } else { 0 };
        let (clamps_nans, follows_ieee, uses_both_units, is_in_order, is_fair) =
            (1 << 21, 1 << 23, 1 << 29, 1 << 30, 1 << 31);
        let first = (self.all_vectors().div_ceil(self.simt.limit("descriptor_granule")) - 1)
            | denormals("flushes_singles") << 16
            | denormals("flushes_doubles") << 18
            | clamps_nans
            | follows_ieee
            | if self.has(FEATURE_gfx11) {
                uses_both_units | is_in_order | is_fair
            } else {
                (scalars.div_ceil(8) - 1) << 6
            };
        let second = u32::from(stack_bytes > 0 || is_unbounded || self.noted("wave_offset") != 0)
            | self.noted("user_registers") << 1
            | takes(Input::GroupIdX) << 7
            | takes(Input::GroupIdY) << 8
            | takes(Input::GroupIdZ) << 9
            | self.noted("item_dimensions").saturating_sub(1) << 11;
        let third = if self.has(FEATURE_gfx942) { vectors.div_ceil(4) - 1 } else { 0 };
        let properties = (u32::from(self.noted("wave_offset") != 0) * BUFFERED_SCRATCH)
            | takes(Input::DispatchPointer) << 1
            | takes(Input::QueuePointer) << 2
            | takes(Input::ArgumentPointer) << 3
            | takes(Input::DispatchId) << 4
            | u32::from(self.simt.limit("lanes") == 32) << 10
            | u32::from(is_unbounded) << 11;
        [third, first, second, properties]
    }

    fn add_descriptor(&self, module: &mut Module) {
        let sizes = [self.noted("shared_bytes"), self.needs.stack_bytes as u32, self.noted("argument_bytes")];
        let mut bytes = vec![0; DESCRIPTOR_BYTES];
        bytes[..12].copy_from_slice(sizes.map(u32::to_le_bytes).as_flattened());
        bytes[44..60].copy_from_slice(self.settings().map(u32::to_le_bytes).as_flattened());
        let (target, minus) = (Address::Symbol(self.symbol), Some(Address::Symbol(module.symbols.next_id())));
        let references = vec![Reference { offset: 16, bytes: 8, target, addend: 0, minus }];
        let variable =
            Variable { size: DESCRIPTOR_BYTES as u64, is_constant: true, bytes, references, character_bytes: 0 };
        let name = [&*module.linker_name(self.symbol), b".kd"].concat();
        let [name, section] = [&name[..], b".rodata"].map(|text| Span::push(&mut module.names, text.iter().copied()));
        let function = &mut module.symbols[self.symbol];
        let descriptor =
            Symbol { name, section, kind: SymbolKind::Variable(variable), alignment: 64, ..function.clone() };
        function.alignment = function.alignment.max(KERNEL_ALIGNMENT);
        // The distance to its code must be known once it is linked.
        if function.visibility == Visibility::Default
            && !matches!(function.linkage, Linkage::Internal | Linkage::Private)
        {
            function.visibility = Visibility::Protected;
        }
        module.symbols.push(descriptor);
    }
}
