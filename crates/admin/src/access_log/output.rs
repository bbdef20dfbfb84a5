use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

pub(super) enum Output {
    Standard,
    File(PathBuf, File),
}

impl Output {
    pub fn open(path: &Path) -> io::Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::Standard);
        }
        Ok(Self::File(path.to_owned(), append_to(path)?))
    }

    /// A file that was renamed or removed is made anew, so rotating the log takes no signal.
    pub fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        let Self::File(path, file) = self else { return io::stdout().write_all(lines) };
        let identity = |metadata: Metadata| (metadata.dev(), metadata.ino());
        if fs::metadata(&path).ok().map(identity) != Some(identity(file.metadata()?)) {
            *file = append_to(path)?;
        }
        file.write_all(lines)
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o640).open(path)
}
