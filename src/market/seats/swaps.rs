//! Students trade their seats in top trading cycles (Shapley and Scarf, 1974).

use super::contest::{Admitted, Claim, Contest};
use crate::index::{CollegeIndex, indexes};

impl Contest<'_> {
    /// Each student who gains by a trade, with the position on their list of the new seat.
    ///
    /// A college offers the seat of its strongest holder who has not traded yet. That student asks
    /// for the best college which would have them and still has a seat to offer. When the requests
    /// close a cycle, everyone in it gets what they asked for.
    pub fn swaps(&self, admitted: &[Admitted]) -> Vec<(u32, u32)> {
        let holders = |admitted: &Admitted| {
            let mut claims = Vec::from_iter(admitted.iter().map(|x| x.0));
            claims.sort_unstable_by_key(|claim| (claim.merit, claim.student));
            claims
        };
        let mut holders = Vec::from_iter(admitted.iter().map(holders));
        // The position on its list that each college's strongest holder asks for.
        let (mut asked, mut trades) = (vec![0; holders.len()], Vec::new());
        let (mut path, mut is_on_path) = (Vec::new(), vec![false; holders.len()]);
        let mut starts = indexes::<CollegeIndex>(holders.len());
        while let Some(college) = path.pop().or_else(|| starts.next()) {
            is_on_path[college] = false;
            let Some(&Claim { student, position, .. }) = holders[college].last() else { continue };
            let list = &self.lists[student as usize];
            let is_on_offer = |&at: &u32| {
                let (wanted, own) = (list[at as usize], list[position as usize]);
                wanted.place < own.place
                    && !holders[wanted.college].is_empty()
                    && (self.merit)(student as usize, wanted.college).is_ok()
            };
            asked[college] = (asked[college]..position).find(is_on_offer).unwrap_or(position);
            let next = list[asked[college] as usize].college;
            path.push(college);
            is_on_path[college] = true;
            if !is_on_path[next] {
                path.push(next);
                continue;
            }
            let start = path.iter().rposition(|&x| x == next).expect("it is on the path");
            for member in path.drain(start..) {
                let holder = holders[member].pop().expect("it offered a seat");
                let wanted = std::mem::take(&mut asked[member]);
                trades.extend((wanted != holder.position).then_some((holder.student, wanted)));
                is_on_path[member] = false;
            }
            // An earlier college on the path asks again. The first goes on until it has no holder.
            path.extend(path.is_empty().then_some(next));
        }
        trades
    }
}
