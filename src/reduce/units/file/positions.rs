//! A set of positions in a text, at two bits for each byte of the text however many there are.

use std::cell::OnceCell;

const WORD: usize = u64::BITS as usize;

#[derive(Default)]
pub struct Positions {
    words: Vec<u64>,
    /// How many members lie before each word, and then the count of all.
    counts: OnceCell<Vec<usize>>,
}

impl Positions {
    pub fn insert(&mut self, position: usize) {
        if self.words.len() <= position / WORD {
            self.words.resize(position / WORD + 1, 0);
        }
        self.words[position / WORD] |= 1 << (position % WORD);
        self.counts.take();
    }

    pub fn contains(&self, position: usize) -> bool {
        self.word_at(position) >> (position % WORD) & 1 == 1
    }

    pub fn len(&self) -> usize {
        self.counts()[self.words.len()]
    }

    /// How many members are smaller than `position`.
    pub fn count_below(&self, position: usize) -> usize {
        let in_word = self.word_at(position) & ((1 << (position % WORD)) - 1);
        self.counts()[(position / WORD).min(self.words.len())] + in_word.count_ones() as usize
    }

    /// The member that has `rank` members below it.
    pub fn get(&self, rank: usize) -> Option<usize> {
        let word = self.counts().partition_point(|&before| before <= rank) - 1;
        let mut members = (word * WORD..(word + 1) * WORD).filter(|&at| self.contains(at));
        members.nth(rank - self.counts()[word])
    }

    fn word_at(&self, position: usize) -> u64 {
        self.words.get(position / WORD).copied().unwrap_or(0)
    }

    fn counts(&self) -> &[usize] {
        self.counts.get_or_init(|| {
            let mut counts = vec![0];
            for word in &self.words {
                counts.push(counts[counts.len() - 1] + word.count_ones() as usize);
            }
            counts
        })
    }
}

impl FromIterator<usize> for Positions {
    fn from_iter<I: IntoIterator<Item = usize>>(members: I) -> Self {
        let mut positions = Self::default();
        members.into_iter().for_each(|at| positions.insert(at));
        positions
    }
}
