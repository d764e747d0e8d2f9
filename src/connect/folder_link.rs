//! A link to a folder: a symbolic link on Unix, and on Windows a junction, which any user may make.
//!
//! Each `target` is relative to the folder that holds the link.

use std::path::Path;

#[cfg(unix)]
use unix as system;
#[cfg(windows)]
use windows as system;

use crate::error::{AtPath, Result};

pub fn leads_to(link: &Path, target: &Path) -> bool {
    system::leads_to(link, target)
}

/// Makes the link under another name first, so that an old link is replaced in one step.
pub fn point(link: &Path, target: &Path) -> Result<()> {
    let draft = link.with_added_extension("tmp");
    let replace = || {
        system::remove(&draft)?;
        system::create(&draft, target).or_cannot("create", &draft)?;
        system::replace(&draft, link).or_cannot("replace", link)
    };
    // A link that stayed would give other programs the old target, with no sign that it is stale.
    replace().inspect_err(|_| _ = link.is_symlink() && system::remove(link).is_ok())
}

/// Whether this user can make a link in `folder`, on its kind of disk.
pub fn can_link(folder: &Path, target: &Path) -> bool {
    let probe = tempfile::Builder::new().make_in(folder, |probe| system::create(probe, target));
    probe.is_ok_and(|probe| system::remove(probe.path()).is_ok())
}

#[cfg(unix)]
mod unix {
    use std::path::Path;
    use std::{fs, io};

    pub use crate::store::{remove_file as remove, rename as replace};

    pub fn leads_to(link: &Path, target: &Path) -> bool {
        fs::read_link(link).is_ok_and(|found| found == target)
    }

    pub fn create(link: &Path, target: &Path) -> io::Result<()> {
        std::os::unix::fs::symlink(target, link)
    }
}

#[cfg(windows)]
mod windows {
    use std::path::Path;
    use std::{fs, io};

    use crate::error::Result;
    use crate::store::{once_free, real_path, remove_file, rename};

    /// A junction holds an absolute path, so it is stale once its folder is moved or copied.
    pub fn leads_to(link: &Path, target: &Path) -> bool {
        let [found, wanted] = [link, &link.with_file_name(target)].map(|x| real_path(x).ok());
        found.is_some() && found == wanted
    }

    pub fn create(link: &Path, target: &Path) -> io::Result<()> {
        let made = junction::create(real_path(&link.with_file_name(target))?, link);
        // A network drive may accept a junction that it then cannot follow.
        let check =
            |()| leads_to(link, target).then_some(()).ok_or(io::ErrorKind::Unsupported.into());
        // A junction begins as an empty folder, which stays if the disk has no junctions.
        made.and_then(check).inspect_err(|_| _ = fs::remove_dir(link))
    }

    /// Only NTFS can rename one junction over another. Elsewhere the old one has to go first.
    pub fn replace(draft: &Path, link: &Path) -> io::Result<()> {
        match fs::rename(draft, link) {
            Err(_) if link.is_symlink() => {
                once_free(|| fs::remove_dir(link)).and_then(|()| rename(draft, link))
            }
            Err(_) => rename(draft, link),
            renamed => renamed,
        }
    }

    /// Windows counts a junction as a folder. Removing it leaves its target as it is.
    pub fn remove(link: &Path) -> Result<()> {
        fs::remove_dir(link).or_else(|_| remove_file(link))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    /// Wine has no junctions, so there this tests a disk without links.
    #[test]
    fn a_link_leads_to_its_last_target_or_is_absent_and_leaves_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let (folder, link) = (folder.path(), folder.path().join("latest"));
        let targets = ["runs/a", "runs/b"].map(Path::new);
        targets.iter().for_each(|target| fs::create_dir_all(folder.join(target)).unwrap());
        let has_links = can_link(folder, targets[0]);
        assert!(has_links || cfg!(windows));
        for target in targets {
            assert_eq!(point(&link, target).is_ok(), has_links);
            assert_eq!(leads_to(&link, target), has_links);
        }
        assert!(!leads_to(&link, targets[0]) && folder.join(targets[0]).is_dir());
        assert_eq!(folder.read_dir().unwrap().count(), 1 + usize::from(has_links));
    }
}
