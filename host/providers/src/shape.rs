//! Follows JSON text as it arrives, without parsing it or looking at any byte twice.

#[derive(Default)]
pub(crate) struct Shape {
    /// Within arrays and objects. An empty one counts as holding one.
    pub(crate) values: usize,
    depth: usize,
    is_in_string: bool,
    is_escaped: bool,
}

impl Shape {
    pub(crate) fn add(&mut self, text: &str) {
        for byte in text.bytes() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => self.is_escaped = byte == b'\\',
                b'[' | b'{' => (self.depth, self.values) = (self.depth + 1, self.values + 1),
                b']' | b'}' => self.depth = self.depth.saturating_sub(1),
                b',' => self.values += 1,
                _ => {}
            }
        }
    }

    /// An array or object has been opened, and closed again.
    pub(crate) fn is_whole(&self) -> bool {
        self.values > 0 && self.depth == 0
    }
}
