//! The addresses that an attempt has read, in order and with repeats.
//! `stm.h` appends to it inline through the first two fields, and calls the library when they are equal.

const INITIAL_CAPACITY: usize = 64;

#[repr(C)]
pub struct Cursor {
    next: *mut usize,
    end: *mut usize,
}

/// The storage behind a [`Cursor`]. It is a type of its own because the header sees only the cursor.
pub struct ReadSet {
    storage: Vec<usize>,
}

impl ReadSet {
    pub fn new() -> (Self, Cursor) {
        let mut storage = Vec::with_capacity(INITIAL_CAPACITY);
        let end = storage.spare_capacity_mut().as_mut_ptr_range().end.cast();
        (Self { storage }, Cursor { next: end, end })
    }

    #[inline(always)]
    pub fn open(&mut self, cursor: &mut Cursor) {
        cursor.next = self.storage.as_mut_ptr();
    }

    /// Makes the set look full, which sends a read outside any transaction to the library to be reported.
    #[inline(always)]
    pub fn close(&mut self, cursor: &mut Cursor) {
        cursor.next = cursor.end;
    }

    /// # Safety
    /// The set is open, and `cursor` is the one made with it.
    #[inline(always)]
    pub unsafe fn addresses(&self, cursor: &Cursor) -> &[usize] {
        let start = self.storage.as_ptr();
        // SAFETY: since `open`, every place below `next` has been written.
        unsafe { std::slice::from_raw_parts(start, cursor.next.offset_from_unsigned(start)) }
    }

    /// # Safety
    /// The set is open, and `cursor` is the one made with it.
    pub unsafe fn push(&mut self, cursor: &mut Cursor, address: usize) {
        // SAFETY: the length covers just the written places, and the new cursor lies within the new capacity.
        unsafe {
            self.storage.set_len(self.addresses(cursor).len());
            self.storage.push(address);
            let room = self.storage.spare_capacity_mut().as_mut_ptr_range();
            *cursor = Cursor { next: room.start.cast(), end: room.end.cast() };
        }
    }
}
