//! Which puts a row's delete markers hide. A marker sorts before every cell that it can hide, so one pass is enough.

use super::write_order::WriteOrder;
use crate::cell::{Cell, Kind, Timestamp};

pub enum Deletes {
    /// HBase's usual rule: a marker hides puts by their timestamps, whenever they were written.
    ByTimestamp(Markers),
    /// `NEW_VERSION_BEHAVIOR`.
    ByWriteOrder(Box<WriteOrder>),
}

#[derive(Default)]
pub struct Markers {
    /// Whether any of the others says anything, which is seldom.
    any: bool,
    family: Option<Timestamp>,
    /// Falling.
    family_versions: Vec<Timestamp>,
    column: bool,
    version: Option<Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Hidden {
    No,
    ThisVersion,
    RestOfColumn,
}

impl Deletes {
    #[inline]
    pub fn start_row(&mut self) {
        match self {
            Self::ByTimestamp(markers) if markers.any => *markers = Markers::default(),
            Self::ByTimestamp(_) => {}
            Self::ByWriteOrder(history) => history.start_row(),
        }
    }

    #[inline]
    pub fn start_column(&mut self) {
        match self {
            Self::ByTimestamp(markers) => (markers.column, markers.version) = (false, None),
            Self::ByWriteOrder(history) => history.start_column(),
        }
    }

    /// Notes a marker, and says whether it hides all that follows it in its column.
    pub fn add(&mut self, marker: Cell<'_>) -> bool {
        let markers = match self {
            Self::ByTimestamp(markers) => markers,
            Self::ByWriteOrder(history) => {
                history.add(marker);
                return false;
            }
        };
        markers.any = true;
        match marker.kind() {
            Kind::DeleteFamily => markers.family = markers.family.max(Some(marker.timestamp())),
            Kind::DeleteFamilyVersion => markers.family_versions.push(marker.timestamp()),
            Kind::DeleteColumn => markers.column = true,
            Kind::DeleteVersion => markers.version = Some(marker.timestamp()),
            Kind::Put => unreachable!("a put is no marker"),
        }
        markers.column || markers.family >= Some(marker.timestamp())
    }

    /// To be asked once for each put of a column, in order.
    #[inline]
    pub fn hides(&mut self, put: Cell<'_>) -> Hidden {
        match self {
            Self::ByTimestamp(markers) if !markers.any => Hidden::No,
            Self::ByTimestamp(markers) => markers.hides(put.timestamp()),
            Self::ByWriteOrder(history) => match history.hides(put) {
                true => Hidden::ThisVersion,
                false => Hidden::No,
            },
        }
    }

    /// Whether family markers further on in the row could hide anything more.
    pub fn needs_family_markers(&self) -> bool {
        !matches!(self, Self::ByTimestamp(Markers { family: Some(_), .. }))
    }
}

impl Markers {
    /// In the order of HBase's `ScanDeleteTracker`, which shows in the markers that a flush keeps.
    fn hides(&self, timestamp: Timestamp) -> Hidden {
        if self.family >= Some(timestamp) {
            Hidden::RestOfColumn
        } else if self.family_versions.binary_search_by(|marked| timestamp.cmp(marked)).is_ok() {
            Hidden::ThisVersion
        } else if self.column {
            Hidden::RestOfColumn
        } else if self.version == Some(timestamp) {
            Hidden::ThisVersion
        } else {
            Hidden::No
        }
    }
}
