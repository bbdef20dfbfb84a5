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

    /// Rotating the log takes no signal, since each write looks for the file first.
    pub fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        self.reopen()?;
        match self {
            Self::Standard => io::stdout().write_all(lines),
            Self::File(_, file) => file.write_all(lines),
        }
    }

    /// Makes the file anew if it was renamed or removed.
    pub fn reopen(&mut self) -> io::Result<()> {
        let Self::File(path, file) = self else { return Ok(()) };
        let identity = |metadata: Metadata| (metadata.dev(), metadata.ino());
        if fs::metadata(&path).ok().map(identity) != Some(identity(file.metadata()?)) {
            *file = append_to(path)?;
        }
        Ok(())
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o640).open(path)
}
