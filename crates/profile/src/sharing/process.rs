//! The files that one process knows and has open.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::views::{Description, File, Handle, View};

/// The job's files, by path.
pub type Names = FxHashMap<u32, Rc<File>>;

#[derive(Default)]
pub struct Process {
    pub number: u32,
    pub threads: u32,
    /// By path.
    known: FxHashMap<u32, Rc<View>>,
    pub handles: FxHashMap<u32, Handle>,
}

impl Process {
    /// A child knows only the files that were open.
    pub fn fork(&self) -> Self {
        let (mut child, mut copies) = (Self::default(), FxHashMap::default());
        for (&key, handle) in &self.handles {
            let view = copies.entry(Rc::as_ptr(&handle.view)).or_insert_with(|| {
                handle.view.settle(self.number);
                let view = View::clone(&handle.view);
                view.opened.set(view.file.settled.get());
                Rc::new(view)
            });
            if (self.known.get(&handle.path)).is_some_and(|known| Rc::ptr_eq(known, &handle.view)) {
                child.known.insert(handle.path, view.clone());
            }
            let mut handle = handle.clone();
            handle.view = view.clone();
            child.handles.insert(key, handle);
        }
        child
    }

    pub fn look_up(&mut self, names: &mut Names, path: u32) -> Rc<View> {
        let file = names.entry(path).or_default();
        let view = (self.known.entry(path)).or_insert_with(|| Rc::new(View::of(file.clone())));
        if !Rc::ptr_eq(&view.file, file) {
            let fresh = View::of(file.clone());
            // Another process has replaced the file, and this one still knows the old size.
            if let Some(remover) = view.file.remover.get() {
                if file.version.get() == 0 {
                    file.writer.set(remover);
                }
                fresh.grown.set(view.size().wrapping_sub(file.base.get()));
            }
            *view = Rc::new(fresh);
        }
        view.clone()
    }

    pub fn open(&mut self, key: u32, path: u32, view: Rc<View>, append: bool) {
        view.open();
        let description = Rc::new(Description {
            append,
            ..Description::default()
        });
        let handle = Handle {
            path,
            view,
            description,
            position: 0.into(),
        };
        self.handles.insert(key, handle);
    }

    pub fn remove(&mut self, names: &mut Names, path: u32) {
        self.known.remove(&path);
        if let Some(file) = names.remove(&path) {
            file.remover.set(Some(self.number));
        }
    }

    pub fn rename(&mut self, names: &mut Names, from: u32, to: u32) {
        let view = self.look_up(names, from);
        self.remove(names, from);
        self.remove(names, to);
        names.insert(to, view.file.clone());
        self.known.insert(to, view);
    }
}
