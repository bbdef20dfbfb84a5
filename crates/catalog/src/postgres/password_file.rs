//! libpq's password file, whose lines are `HOST:PORT:DATABASE:USER:PASSWORD`.

use std::path::PathBuf;

use super::address::invalid;
use crate::Result;

/// A file, and the connection whose password it is to give.
#[derive(Clone)]
pub struct PasswordFile {
    pub path: PathBuf,
    /// The host, port, database and user.
    pub connection: [String; 4],
}

impl PasswordFile {
    /// That of the first line which fits. Without one, the server may need none.
    pub fn password(&self) -> Result<Option<String>> {
        let text = std::fs::read_to_string(&self.path)
            .map_err(|error| invalid(&format!("can't read the passfile {}: {error}", self.path.display())))?;
        let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.starts_with('#'));
        let fits = |fields: &Vec<String>| {
            fields.len() > 4 && fields.iter().zip(&self.connection).all(|(it, own)| it == "*" || it == own)
        };
        Ok(lines.map(fields).find(fits).map(|mut fields| fields.swap_remove(4)))
    }
}

/// A backslash makes the next character plain.
fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            plain => field.push(plain),
        }
    }
    fields.push(field);
    fields
}
