//! Native programs in the jail.
