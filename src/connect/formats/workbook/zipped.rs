//! The files inside a zipped workbook, for what calamine does not hand on.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use quick_xml::XmlVersion;
use quick_xml::events::{BytesStart, Event as XmlEvent};
use zip::ZipArchive;

use crate::formats::request::Decoded;

/// The content of the file with the shortest name that ends in `ending`; empty if there is none.
/// The archive's size must have been checked.
pub fn entry(path: &Path, ending: &str) -> Decoded<Vec<u8>> {
    let (mut archive, mut found) =
        (ZipArchive::new(BufReader::new(File::open(path)?))?, Vec::new());
    for at in 0..archive.len() {
        let name = archive.by_index_raw(at)?.name()?.to_lowercase().replace('\\', "/");
        found.extend(name.ends_with(&ending.to_lowercase()).then_some((name.len(), at)));
    }
    let mut bytes = Vec::new();
    if let Some(&(_, at)) = found.iter().min() {
        archive.by_index(at)?.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Visits the elements that are called `name`, in any namespace.
pub fn each_element(
    xml: &[u8],
    name: &str,
    mut visit: impl FnMut(&BytesStart) -> Decoded<()>,
) -> Decoded<()> {
    let mut reader = quick_xml::Reader::from_reader(xml);
    loop {
        match reader.read_event()? {
            XmlEvent::Start(x) | XmlEvent::Empty(x) if x.local_name().as_ref() == name => {
                visit(&x)?
            }
            XmlEvent::Eof => return Ok(()),
            _ => {}
        }
    }
}

pub fn attribute(element: &BytesStart, name: &str) -> Decoded<Option<String>> {
    let Some(found) = element.try_get_attribute(name)? else { return Ok(None) };
    Ok(Some(found.normalized_value(XmlVersion::Implicit1_0)?.into_owned()))
}
