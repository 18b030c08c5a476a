//! The units that are in memory, and which of them need which.

use super::memory::{Arena, Region};
use super::observers::{Debugged, Frames};
use super::symbols::{Definition, Definitions, Resolver};
use super::{Unit, thread_locals};
use crate::{Error, Result, ir};
use backend_core::bail;
use backend_core::object::Linker;
use rustc_hash::FxHashMap;
use std::ffi::{c_char, c_int};
use std::ops::Range;
use std::sync::Arc;

#[derive(Default)]
pub struct Store {
    arena: Option<Arena>,
    pub definitions: Definitions,
    units: FxHashMap<Unit, Loaded>,
    added: u64,
}

/// Its fields are dropped in this order.
pub struct Loaded {
    _frames: Option<Frames>,
    _debugged: Option<Debugged>,
    #[expect(clippy::vec_box, reason = "code holds their addresses")]
    _thread_locals: Vec<Box<thread_locals::ThreadLocal>>,
    _region: Arc<Region>,
    /// None once it is freed, and only other units keep it.
    names: Option<Vec<Arc<[u8]>>>,
    needs: Vec<Unit>,
    /// How many units need it.
    users: usize,
    handle: u64,
    constructors: Vec<Range<u64>>,
    destructors: Vec<Range<u64>>,
    is_constructed: bool,
}

pub type Strings = *const *const c_char;

unsafe extern "C" {
    pub static environ: Strings;
    fn __cxa_finalize(handle: u64);
}

fn functions_in(arrays: &[Range<u64>]) -> Vec<unsafe extern "C-unwind" fn(c_int, Strings, Strings)> {
    let words = arrays.iter().flat_map(|array| array.start..array.end).step_by(size_of::<usize>());
    // SAFETY: the linker filled each array with functions' addresses, or with null.
    words.filter_map(|word| unsafe { (word as *const Option<_>).read_unaligned() }).collect()
}

impl Store {
    /// Links a module and puts it in memory. Returns it with what it defines.
    pub fn place(&mut self, module: &ir::Module, linker: &mut Linker, is_debugged: bool) -> Result<(Loaded, Exports)> {
        let (needs, no_memory) = (linker.needs(), |error| Error::new(format_args!("no memory for code: {error}")));
        let mut starts = self.arena.as_ref().and_then(|arena| arena.room_for(needs)).filter(|_| !is_debugged);
        if starts.is_none() {
            starts = self.arena.insert(Arena::new(needs, is_debugged).map_err(no_memory)?).room_for(needs);
        }
        let (starts, arena) = starts.zip(self.arena.as_mut()).expect("a new region has room");
        let handle = starts[0] as u64;
        let mut resolver = Resolver { definitions: &self.definitions, handle, needs: vec![], thread_locals: vec![] };
        let linked = linker.link(starts.map(|start| start as u64), &mut resolver)?;
        let (mut exports, unit) = (Exports::new(), Some(Unit(self.added + 1)));
        for (id, symbol) in module.symbols.entries().filter(|(id, own)| own.is_defined && !module.name(*id).is_empty())
        {
            match (symbol.linkage, self.definitions.contains_key(module.name(id))) {
                (ir::Linkage::Internal | ir::Linkage::Private, _) | (ir::Linkage::Weak, true) => {}
                (_, true) => bail!("`{}` is defined already", module.display_name(id)),
                (_, false) => {
                    let (address, is_thread_local) =
                        (linker.address(id, &mut resolver)?, symbol.thread_local.is_some());
                    exports.push((module.name(id).into(), Definition { address, unit, is_thread_local }));
                }
            }
        }
        arena.fill(starts, &linked.parts, needs[1].size()).map_err(no_memory)?;
        let object = is_debugged.then(|| linker.object_for_debugger()).transpose()?;
        let loaded = Loaded {
            // SAFETY: the table is in the region, which is dropped after it.
            _frames: linked.frames.map(|table| unsafe { Frames::register(table as usize) }),
            _debugged: object.map(|object| Debugged::register(object.to_bytes())),
            _thread_locals: resolver.thread_locals,
            _region: arena.region.clone(),
            names: Some(exports.iter().map(|(name, _)| name.clone()).collect()),
            needs: resolver.needs,
            users: 0,
            handle,
            constructors: linked.constructors,
            destructors: linked.destructors,
            is_constructed: false,
        };
        self.arena.take_if(|_| is_debugged);
        Ok((loaded, exports))
    }

    pub fn insert(&mut self, loaded: Loaded, exports: Exports) {
        loaded.needs.iter().for_each(|needed| self.units.get_mut(needed).expect("it defines a name").users += 1);
        self.definitions.extend(exports);
        self.added += 1;
        self.units.insert(self.newest(), loaded);
    }

    pub fn newest(&self) -> Unit {
        Unit(self.added)
    }

    pub fn free(&mut self, unit: Unit) {
        let Store { definitions, units, .. } = self;
        for name in units.get_mut(&unit).and_then(|loaded| loaded.names.take()).unwrap_or_default() {
            // The host may have bound the name since.
            if let Some((name, other)) = definitions.remove_entry(&name).filter(|own| own.1.unit != Some(unit)) {
                definitions.insert(name, other);
            }
        }
        let mut pending = vec![unit];
        while let Some(unit) = pending.pop() {
            if units.get(&unit).is_some_and(|loaded| loaded.names.is_none() && loaded.users == 0) {
                let mut loaded = units.remove(&unit).expect("it was just found");
                loaded.needs.iter().for_each(|needed| units.get_mut(needed).expect("it has a user").users -= 1);
                pending.append(&mut loaded.needs);
            }
        }
    }

    /// # Safety
    /// The unit's constructors and destructors must be sound to run.
    pub unsafe fn construct(&mut self, unit: Unit, count: c_int, arguments: Strings) {
        let loaded = self.units.get_mut(&unit).expect("it was just added");
        loaded.is_constructed = true;
        for constructor in functions_in(&loaded.constructors) {
            // SAFETY: the caller lets the module's constructors run, and this is how the C library calls them.
            unsafe { constructor(count, arguments, environ) };
        }
    }

    pub fn run_destructors(&self) {
        self.units.values().filter(|loaded| loaded.is_constructed).for_each(Loaded::run_destructors);
    }
}

type Exports = Vec<(Arc<[u8]>, Definition)>;

impl Drop for Store {
    /// The newest goes first: its destructors may use older units, and the unwinder finds it soonest.
    fn drop(&mut self) {
        let mut units: Vec<_> = self.units.drain().collect();
        units.sort_unstable_by_key(|&(unit, _)| std::cmp::Reverse(unit));
    }
}

impl Loaded {
    fn run_destructors(&self) {
        for destructor in functions_in(&self.destructors).into_iter().rev() {
            // SAFETY: whoever had the unit constructed lets these run.
            unsafe { destructor(0, std::ptr::null(), std::ptr::null()) };
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if self.is_constructed {
            // SAFETY: this runs what the unit's constructors registered under its handle, and nothing else.
            unsafe { __cxa_finalize(self.handle) };
            self.run_destructors();
        }
    }
}
