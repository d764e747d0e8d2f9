//! A training's progress as a file. Only the same build reads it, since the stage's key is in its path.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::Path;

use ndarray::Array2;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::error::{AtPath, Result};
use crate::pipeline::progress::{Event, Watcher};
use crate::train::{Checkpoints, Epoch, Progress};

/// A line of JSON, the matrices, and a checksum, which stands in for flushing after every epoch.
pub struct Files<'a> {
    pub folder: &'a Path,
    pub watcher: Watcher<'a>,
}

type Header = (Vec<Epoch>, (usize, usize));

impl Checkpoints for Files<'_> {
    fn load(&self, name: &str) -> Option<Progress> {
        let bytes = fs::read(self.folder.join(name)).ok()?;
        let (content, _) =
            bytes.split_last_chunk().filter(|(x, sum)| xxh3_64(x).to_le_bytes() == **sum)?;
        let (header, matrices) =
            content.split_at(content.iter().position(|&byte| byte == b'\n')? + 1);
        let (history, shape): Header = serde_json::from_slice(header).ok()?;
        let matrix = |bytes: &[u8]| {
            let floats = bytes.as_chunks().0.iter().map(|&float| f32::from_ne_bytes(float));
            Array2::from_shape_vec(shape, floats.collect()).ok()
        };
        let mut matrices = matrices.chunks(4 * shape.0 * shape.1).map(matrix);
        let progress = Progress {
            history,
            best_weights: matrices.next()??,
            state: matrices.collect::<Option<_>>()?,
        };
        (self.watcher)(Event::Note(&format!("resuming after epoch {}", progress.epochs())));
        Some(progress)
    }

    fn save(&self, name: &str, progress: &Progress) -> Result<()> {
        let (path, draft) = (self.folder.join(name), self.folder.join("draft"));
        let write = || {
            fs::create_dir_all(self.folder)?;
            let (mut file, mut sum) = (BufWriter::new(fs::File::create(&draft)?), Xxh3::new());
            let header =
                serde_json::to_string(&(&progress.history, progress.best_weights.dim()))? + "\n";
            let matrices = [&progress.best_weights].into_iter().chain(&progress.state);
            let matrices =
                matrices.map(|matrix| bytemuck::cast_slice(matrix.as_slice().expect("row-major")));
            for part in [header.as_bytes()].into_iter().chain(matrices) {
                sum.update(part);
                file.write_all(part)?;
            }
            file.write_all(&sum.digest().to_le_bytes())?;
            file.flush()?;
            fs::rename(&draft, &path)
        };
        write().or_cannot("write", &path)
    }
}
