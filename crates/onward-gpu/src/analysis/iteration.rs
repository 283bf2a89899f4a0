//! One iteration of a loop in its steady state, and the backward slices of its exit tests.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use petgraph::algo::{dominators, kosaraju_scc};
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::{Dfs, NodeFiltered, Reversed, Walker};
use petgraph::{Incoming, Outgoing};

use super::program::{Loop, Program};
use super::walk::{Node, Site, Walk, stays};
use crate::sass::{Access, Class, Compared, Environment, Flow, Instruction, Location, Register};

/// The node index that stands for the end of the iteration, in the post-dominator tree.
const END: usize = usize::MAX;

/// The nodes of a [`Walk`] that a thread repeats for as long as it stays in a loop.
pub struct Iteration<'a> {
    program: &'a Program<'a>,
    pub within: Loop<'a>,
    pub walk: &'a Walk,
    pub header: usize,
    graph: DiGraphMap<usize, ()>,
}

/// A backward slice: the nodes on which some tests depend. An edge is true if the dependence is
/// loop-carried.
pub struct Slice(DiGraphMap<usize, bool>);

/// How far a slice goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// It stops at values that are known, since they are the same in every iteration.
    ToConstants,
    Whole,
}

impl<'a> Iteration<'a> {
    /// `None` if the thread is sure to leave the loop within two iterations.
    pub fn new(program: &'a Program, walk: &'a Walk, within: Loop<'a>) -> Option<Self> {
        let callers = &walk.nodes[0].site.callers;
        let callers = callers[callers.len() - within.depth..].into();
        let header = walk.steady(&Site {
            pc: within.header(),
            callers,
        })?;
        let nodes = walk.nodes.iter().enumerate();
        let edges = nodes.flat_map(|(from, node)| node.next.iter().map(move |&to| (from, to)));
        let mut graph = DiGraphMap::from_edges(edges);
        let after: HashSet<usize> = Dfs::new(&graph, header).iter(&graph).collect();
        let before: HashSet<usize> = Dfs::new(&graph, header).iter(Reversed(&graph)).collect();
        let inside = |node: &usize| after.contains(node) && before.contains(node);
        let edges = graph
            .all_edges()
            .filter(|(from, to, ())| inside(from) && inside(to));
        graph = DiGraphMap::from_edges(edges.map(|(from, to, ())| (from, to)));
        graph.contains_node(header).then_some(Self {
            program,
            within,
            walk,
            header,
            graph,
        })
    }

    pub fn node(&self, index: usize) -> &'a Node {
        &self.walk.nodes[index]
    }

    pub fn nodes(&self) -> impl Iterator<Item = (usize, &'a Node)> {
        self.graph.nodes().map(|index| (index, self.node(index)))
    }

    pub fn accesses(&self) -> impl Iterator<Item = (usize, Access)> {
        self.nodes()
            .filter_map(|(index, node)| Some((index, node.effects.access?)))
    }

    pub fn instruction(&self, index: usize) -> Option<&'a Instruction> {
        self.program.at(self.node(index).site.pc)
    }

    pub fn instructions(&self) -> impl Iterator<Item = (&'a Node, &'a Instruction)> {
        self.nodes()
            .filter_map(|(index, node)| Some((node, self.instruction(index)?)))
    }

    pub fn compared_integers(&self, index: usize, environment: Environment) -> Option<Compared> {
        let instruction = self.instruction(index)?;
        instruction.compared_integers(&self.node(index).state, environment)
    }

    pub fn has_barrier(&self) -> bool {
        self.instructions()
            .any(|(_, instruction)| instruction.is_barrier())
    }

    /// The registers that are the same whenever the thread is at the loop's start.
    pub fn invariants(&self) -> BTreeMap<Register, u32> {
        let header = self.node(self.header);
        let mut state = header.state.clone();
        for (_, node) in self.nodes().filter(|(_, node)| node.site == header.site) {
            state.join(&node.state);
        }
        state.known().collect()
    }

    /// The nodes that may have run since `start`, itself included, when a thread reaches `end`.
    /// `start` must dominate `end`.
    pub fn between(&self, start: usize, end: usize) -> HashSet<usize> {
        let (mut seen, mut pending) = (HashSet::new(), vec![end]);
        while let Some(index) = pending.pop() {
            if index != start {
                let before = self.graph.neighbors_directed(index, Incoming);
                pending.extend(before.filter(|&node| seen.insert(node)));
            }
        }
        seen
    }

    /// The sites of the definitions of a register that reach `reader`, from this iteration or an
    /// earlier one.
    pub fn writing_sites(&self, reader: usize, register: Register) -> Vec<&'a Site> {
        let writers = self.writers(reader, Location::Register(register));
        let writers = writers.into_iter().flat_map(|(writers, _)| writers);
        writers.map(|(index, _)| &self.node(index).site).collect()
    }

    /// The definition of a register that reaches `reader`, if there is just one and it is in the
    /// same iteration.
    pub fn only_writer(&self, reader: usize, register: Register) -> Option<usize> {
        let (writers, several) = self.writers(reader, Location::Register(register))?;
        let &(writer, earlier) = writers.first()?;
        (!several && !earlier).then_some(writer)
    }

    /// The tests by which the thread may leave.
    pub fn exits(&self) -> Vec<usize> {
        let leads_out = |&first: &usize| {
            let (mut seen, mut pending) = (HashSet::new(), vec![first]);
            while let Some(index) = pending.pop() {
                if self.node(index).leaves {
                    return true;
                }
                pending.extend(
                    self.node(index)
                        .next
                        .iter()
                        .filter(|&&next| seen.insert(next)),
                );
            }
            false
        };
        let outside = |next: &&usize| !self.graph.contains_node(**next);
        let leaves = |node: &Node| node.leaves || node.next.iter().filter(outside).any(leads_out);
        self.nodes()
            .filter(|(_, node)| leaves(node))
            .map(|(index, _)| index)
            .collect()
    }

    /// The exit tests whose outcome is known and keeps the thread in the loop.
    pub fn closed_exits(&self) -> Vec<usize> {
        let is_exit = |node: &Node| {
            let instruction = self.program.at(node.site.pc)?;
            let other_way = match (node.effects.executed?, instruction.flow()) {
                (_, Flow::Next) => return None,
                (true, _) if instruction.is_unconditional() => return None,
                (true, _) => node.site.ahead(1),
                (false, Flow::Jump(target)) => node.site.at(target),
                (false, flow) => return Some(!matches!(flow, Flow::Call { .. } | Flow::Abort)),
            };
            Some(!stays(&self.within, &other_way) && !self.program.aborts_from(other_way.pc))
        };
        let own = self
            .nodes()
            .filter(|(_, node)| node.site.callers.len() == self.within.depth);
        own.filter(|(_, node)| is_exit(node) == Some(true))
            .map(|(index, _)| index)
            .collect()
    }

    /// The backward slice of these tests, through data and control dependences. `None` if the
    /// budget runs out.
    pub fn slice(&self, tests: &[usize], depth: Depth) -> Option<Slice> {
        let controls = self.controls();
        let mut slice = DiGraphMap::new();
        let mut pending = tests.to_vec();
        let mut done = HashSet::new();
        while let Some(index) = pending.pop() {
            if !done.insert(index) {
                continue;
            }
            slice.add_node(index);
            let effects = &self.node(index).effects;
            let mut sources = Vec::new();
            // Which of several writes was the last depends on the branches that lead to each.
            let mut chosen = BTreeSet::new();
            for &(location, value) in &effects.reads {
                if depth == Depth::Whole || value.get().is_none() {
                    let (writers, several) = self.writers(index, location)?;
                    chosen.extend(
                        writers
                            .iter()
                            .map(|&(writer, _)| writer)
                            .filter(|_| several),
                    );
                    sources.extend(writers);
                }
            }
            if let Some(load) = effects.access.filter(Access::reads) {
                let changes =
                    |(_, access): &(usize, Access)| access.modifies() && access.may_overlap(&load);
                for (store, _) in self.accesses().filter(changes) {
                    chosen.insert(store);
                    sources.push((store, true));
                }
            }
            if effects.class == Class::Control && !tests.contains(&index) {
                chosen.insert(index);
            }
            let branches = chosen
                .iter()
                .filter_map(|node| controls.get(node))
                .flatten();
            for (source, earlier) in sources
                .into_iter()
                .chain(branches.map(|&branch| (branch, false)))
            {
                let earlier = earlier || slice.edge_weight(index, source) == Some(&true);
                slice.add_edge(index, source, earlier);
                pending.push(source);
            }
        }
        Some(Slice(slice))
    }

    /// The reaching definitions of a location, each with whether it is loop-carried; and whether
    /// more than one value can reach the reader.
    fn writers(&self, reader: usize, location: Location) -> Option<(Vec<(usize, bool)>, bool)> {
        let mut writers = Vec::new();
        let mut from_outside = false;
        let mut seen = HashSet::new();
        let mut pending = vec![(reader, false)];
        while let Some((index, earlier)) = pending.pop() {
            from_outside |= index == self.header;
            let earlier = earlier || index == self.header;
            for before in self.graph.neighbors_directed(index, Incoming) {
                let before = self
                    .call_that_preserves(before, index, location)
                    .unwrap_or(before);
                if !seen.insert((before, earlier)) {
                    continue;
                }
                let effects = &self.node(before).effects;
                let is_idle = effects.class == Class::Copy
                    && effects
                        .reads
                        .iter()
                        .map(|(location, _)| location)
                        .eq(&effects.writes);
                let writes =
                    !is_idle && effects.writes.iter().any(|write| write.overlaps(location));
                if writes {
                    writers.push((before, earlier));
                }
                if !writes
                    || effects.partial
                    || !effects.writes.iter().any(|write| write.covers(location))
                {
                    pending.push((before, earlier));
                }
            }
        }
        // A search costs far less for each node than executing it does.
        self.program.spend(seen.len() / 8)?;
        let several = writers.len() + usize::from(from_outside) > 1;
        Some((writers, several))
    }

    /// If the edge is a return from a callee that preserves `location`, the node of its call.
    fn call_that_preserves(&self, from: usize, to: usize, location: Location) -> Option<usize> {
        let (from, to) = (&self.node(from).site, &self.node(to).site);
        let is_preserved =
            matches!(location, Location::Register(register) if register.is_preserved());
        let call = (is_preserved && from.callers.len() > to.callers.len()).then(|| to.ahead(-1))?;
        let by_abi = matches!(
            self.program.at(call.pc)?.flow(),
            Flow::Call { by_abi: true, .. }
        );
        self.walk.steady(&call).filter(|_| by_abi)
    }

    /// By node, the branches on which it is control dependent, among the paths that stay in the
    /// loop.
    fn controls(&self) -> HashMap<usize, Vec<usize>> {
        let cut = |to| if to == self.header { END } else { to };
        let backwards = self.graph.all_edges().map(|(from, to, ())| (cut(to), from));
        let after = dominators::simple_fast(&DiGraphMap::<usize, ()>::from_edges(backwards), END);
        let mut controls: HashMap<usize, Vec<usize>> = HashMap::new();
        for (branch, to, ()) in self.graph.all_edges() {
            let rejoined = after.immediate_dominator(branch);
            let path =
                std::iter::successors(Some(cut(to)), |&node| after.immediate_dominator(node));
            for node in path.take_while(|&node| Some(node) != rejoined) {
                controls.entry(node).or_default().push(branch);
            }
        }
        controls
    }
}

impl Slice {
    pub fn nodes(&self) -> impl Iterator<Item = usize> {
        self.0.nodes()
    }

    pub fn contains(&self, node: usize) -> bool {
        self.0.contains_node(node)
    }

    /// The transitive dependencies of a node.
    pub fn dependencies(&self, node: usize) -> impl Iterator<Item = usize> {
        let direct = self.0.neighbors_directed(node, Outgoing);
        direct.flat_map(|source| Dfs::new(&self.0, source).iter(&self.0))
    }

    /// Whether a load's address is computed from what it loaded before, as in a list. In a bisection
    /// that value only decides which address comes next.
    pub fn follows_links(&self, load: usize, iteration: &Iteration) -> bool {
        let is_value = |write: &Location| !matches!(write, Location::Register(register) if register.is_predicate());
        let values = NodeFiltered(&self.0, |node| {
            iteration.node(node).effects.writes.iter().any(is_value)
        });
        (Dfs::new(&values, load).iter(&values)).any(|node| self.0.contains_edge(node, load))
    }

    /// The nodes in a loop-carried dependence cycle, such as a counter's increment, sorted.
    pub fn updates(&self, iteration: &Iteration) -> Vec<usize> {
        let components = kosaraju_scc(&self.0).into_iter().enumerate();
        let component: BTreeMap<usize, usize> = components
            .flat_map(|(id, nodes)| nodes.into_iter().map(move |node| (node, id)))
            .collect();
        let edges = self
            .0
            .all_edges()
            .filter(|&(from, to, &earlier)| earlier && component[&from] == component[&to]);
        let carried: HashSet<usize> = edges.map(|(from, ..)| component[&from]).collect();
        let computes = |node: usize| {
            !matches!(
                iteration.node(node).effects.class,
                Class::Copy | Class::Collective
            )
        };
        component
            .iter()
            .filter(|(node, id)| carried.contains(id) && computes(**node))
            .map(|(&node, _)| node)
            .collect()
    }
}
