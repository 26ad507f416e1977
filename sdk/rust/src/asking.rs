//! Working out what a script or a program lacks, and asking for it. Most tools need only
//! [`request`](crate::request).

pub use crate::bindings::asking::{
    Denial, Standing, explain, is_attended, is_withheld, real_path, request_all, suggest,
    take_denials,
};
