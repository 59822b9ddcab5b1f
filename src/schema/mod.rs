//! Tables, families and regions as clients describe them.

mod descriptor;
mod region_info;
mod table_name;
mod upkeep;

pub use descriptor::{Durability, FamilyDescriptor, KeepDeleted, TableDefaults, TableDescriptor, Values};
pub use region_info::RegionInfo;
pub use table_name::{DEFAULT_NAMESPACE, SYSTEM_NAMESPACE, TableName, check_namespace_name};
pub use upkeep::{CompactionSettings, SplitPolicy, SplitSettings, restrict_split_row};
