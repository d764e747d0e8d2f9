//! Checkpoints and optimizer states, as safetensors. Only the build that wrote them reads them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ndarray::Array2;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensorError, SafeTensors};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

use crate::error::{AtPath, Result};
use crate::model::Weights;
use crate::store::once_free;
use crate::train::{Checkpoint, Checkpoints};

/// Saves the matrices with a `note`. A checksum of both stands in for flushing the file.
pub fn write_matrices(path: &Path, matrices: &[&Array2<f32>], note: &impl Serialize) -> Result<()> {
    let note = serde_json::to_string(note).expect("plain data");
    let tensors = matrices.iter().enumerate().map(|(at, matrix)| {
        let bytes = bytemuck::cast_slice(matrix.as_slice().expect("row-major"));
        let tensor = TensorView::new(Dtype::F32, matrix.shape().to_vec(), bytes);
        (at.to_string(), tensor.expect("sized to fit"))
    });
    let header = HashMap::from([(checksum(matrices.iter().copied(), &note), note)]);
    fs::create_dir_all(path.parent().unwrap_or(path)).or_cannot("create", path)?;
    // safetensors writes a draft and renames it.
    let write = || safetensors::serialize_to_file(tensors.clone(), Some(header.clone()), path);
    let system_error = |cause| match cause {
        SafeTensorError::IoError(cause) => cause,
        other => io::Error::other(other),
    };
    once_free(|| write().map_err(system_error)).or_cannot("write", path)
}

fn checksum<'a>(matrices: impl Iterator<Item = &'a Array2<f32>>, note: &str) -> String {
    let mut sum = Xxh3::new();
    sum.update(note.as_bytes());
    matrices.for_each(|x| sum.update(bytemuck::cast_slice(x.as_slice().expect("row-major"))));
    sum.digest().to_string()
}

/// The matrices and their note; `None` unless the file is there and whole.
pub fn read_matrices<T: DeserializeOwned>(path: &Path) -> Option<(Vec<Array2<f32>>, T)> {
    let bytes = fs::read(path).ok()?;
    let tensors = SafeTensors::deserialize(&bytes).ok()?;
    let (_, header) = SafeTensors::read_metadata(&bytes).ok()?;
    let matrix = |at: usize| {
        let tensor = tensors.tensor(&at.to_string()).ok()?;
        let shape: [usize; 2] = tensor.shape().try_into().ok()?;
        Array2::from_shape_vec(shape, bytemuck::pod_collect_to_vec(tensor.data())).ok()
    };
    let matrices: Vec<_> = (0..tensors.len()).map(matrix).collect::<Option<_>>()?;
    let (sum, note) = header.metadata().as_ref()?.iter().next()?;
    (checksum(matrices.iter(), note) == *sum)
        .then_some((matrices, serde_json::from_str(note).ok()?))
}

/// A folder with a file for each training.
pub struct CheckpointFolder(pub PathBuf);

impl Checkpoints for CheckpointFolder {
    fn load(&self, name: &str) -> Option<Checkpoint> {
        let (matrices, (history, of_weights)) = read_matrices(&self.0.join(name))?;
        let mut matrices = matrices.into_iter();
        let best_weights = Weights::of_matrices(matrices.by_ref().take(of_weights))?;
        Some(Checkpoint { history, best_weights, state: matrices.collect() })
    }

    fn save(&self, name: &str, checkpoint: &Checkpoint) -> Result<()> {
        let Checkpoint { history, best_weights, state } = checkpoint;
        let matrices = Vec::from_iter(best_weights.matrices().chain(state));
        write_matrices(&self.0.join(name), &matrices, &(history, matrices.len() - state.len()))
    }
}
