//! Several fits of one large X that share their passes over it. Each runs on a thread of its own
//! until it needs a pass. Once they all wait, the calling thread serves them with one.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread;

use super::{Centred, Design, LARGE_ENTRIES, Moments, RowWeights};
use crate::error::{Error, Result};
use crate::runtime::{POLL_INTERVAL, Runtime};
use crate::simd;

/// The most fits whose working sets are in memory at once.
const MAX_COMPANY: usize = 10;

/// What a fit needs a pass for, with its residuals.
enum Request {
    /// With sets of weights.
    Moments(Vec<f64>, Vec<f64>),
    /// With centres.
    Products(Vec<f64>, Vec<f64>),
}

#[derive(Default)]
struct Answer {
    moments: Vec<Moments>,
    products: Vec<f64>,
}

enum Message<T> {
    Waiting(Request),
    Done(Result<T>),
}

/// Runs `count` independent fits on `x`, and tells `progress` how many are done. The error is that
/// of the first fit that has one.
pub(crate) fn map_fits<T: Send>(
    x: &dyn Design,
    count: usize,
    runtime: &Runtime,
    fit: impl Fn(usize, &dyn Design, &Runtime) -> Result<T> + Sync,
    mut progress: impl FnMut(usize),
) -> Result<Vec<T>> {
    // A small X is read faster than the fits could be kept in step.
    if x.stored() < LARGE_ENTRIES && !x.is_distant() {
        return runtime.map_jobs(count, |index, runtime| fit(index, x, runtime), progress);
    }
    let mut results = Vec::with_capacity(count);
    for first in (0..count).step_by(MAX_COMPANY) {
        let mut done = first..;
        let company = first..count.min(first + MAX_COMPANY);
        results.extend(run_company(x, company, runtime, &fit, || {
            progress(done.next().unwrap_or(0) + 1)
        })?);
    }
    Ok(results)
}

fn run_company<T: Send>(
    x: &dyn Design,
    company: Range<usize>,
    runtime: &Runtime,
    fit: &(impl Fn(usize, &dyn Design, &Runtime) -> Result<T> + Sync),
    mut finished: impl FnMut(),
) -> Result<Vec<T>> {
    let stopped = AtomicBool::new(false);
    let should_stop = || stopped.load(Ordering::Relaxed);
    let mut results: Vec<Result<T>> = company.clone().map(|_| Err(Error::Interrupted)).collect();
    thread::scope(|scope| {
        let (outbox, inbox) = mpsc::channel();
        // A fit moves only when it is sent its answer, or at first an empty one.
        let mut ready = Vec::new();
        let answers: Vec<Sender<Answer>> = (company.zip(0..))
            .map(|(index, seat)| {
                let (answer, answers) = mpsc::channel();
                let (seated, should_stop) = (
                    Seated {
                        x,
                        seat,
                        outbox: outbox.clone(),
                        answers: Mutex::new(answers),
                    },
                    &should_stop,
                );
                scope.spawn(move || {
                    let runtime = Runtime::default().threads(1).interrupt(should_stop);
                    let result = seated
                        .wait()
                        .ok_or(Error::Interrupted)
                        .and_then(|_| fit(index, &seated, &runtime));
                    seated.outbox.send((seat, Some(Message::Done(result)))).ok();
                });
                ready.push((seat, Answer::default()));
                answer
            })
            .collect();
        let (mut running, mut waiting) = (0, Vec::new());
        while !should_stop() && running + ready.len() + waiting.len() > 0 {
            while let Some((seat, answer)) = ready.pop_if(|_| running < runtime.thread_count()) {
                running += usize::from(answers[seat].send(answer).is_ok());
            }
            if running == 0 {
                ready = serve(x, std::mem::take(&mut waiting), runtime);
            } else {
                match inbox.recv_timeout(POLL_INTERVAL) {
                    Ok((seat, Some(Message::Waiting(request)))) => {
                        waiting.push((seat, request));
                        running -= 1;
                    }
                    Ok((seat, Some(Message::Done(result)))) => {
                        (results[seat], running) = (result, running - 1);
                        finished();
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Ok((_, None)) | Err(RecvTimeoutError::Disconnected) => break,
                }
            }
            stopped.fetch_or(runtime.poll().is_err(), Ordering::Relaxed);
        }
        stopped.store(true, Ordering::Relaxed);
    });
    x.check()?;
    results.into_iter().collect()
}

/// One pass for all who wait for the same kind.
fn serve(
    x: &dyn Design,
    mut waiting: Vec<(usize, Request)>,
    runtime: &Runtime,
) -> Vec<(usize, Answer)> {
    waiting.sort_unstable_by_key(|&(seat, _)| seat);
    let (mut for_moments, mut for_products) = (Vec::new(), Vec::new());
    for (seat, request) in waiting {
        match request {
            Request::Moments(weights, r) => for_moments.push((seat, weights, r)),
            Request::Products(centres, r) => for_products.push((seat, centres, r)),
        }
    }
    let mut answers = serve_moments(x, &for_moments, runtime);
    answers.extend(serve_products(x, &for_products, runtime));
    answers
}

/// A seat, and the two parts of its request.
type Waiter = (usize, Vec<f64>, Vec<f64>);

fn residuals(waiting: &[Waiter]) -> Vec<f64> {
    waiting.iter().flat_map(|(.., r)| r).copied().collect()
}

fn serve_moments(x: &dyn Design, waiting: &[Waiter], runtime: &Runtime) -> Vec<(usize, Answer)> {
    if waiting.is_empty() {
        return Vec::new();
    }
    let weights = waiting
        .iter()
        .flat_map(|(_, weights, _)| weights.chunks(x.rows()));
    let weights: Vec<_> = weights.map(RowWeights::new).collect();
    let mut all = x
        .moments(&weights, &residuals(waiting), runtime)
        .into_iter();
    let answer = |(seat, _, r): &Waiter| {
        let moments = all
            .by_ref()
            .take(r.len() / x.rows() * x.columns())
            .collect();
        (
            *seat,
            Answer {
                moments,
                ..Answer::default()
            },
        )
    };
    waiting.iter().map(answer).collect()
}

/// On the first one's centres, and then corrected to each one's own.
fn serve_products(x: &dyn Design, waiting: &[Waiter], runtime: &Runtime) -> Vec<(usize, Answer)> {
    let Some((_, common, _)) = waiting.first() else {
        return Vec::new();
    };
    let residuals = residuals(waiting);
    let mut sums = vec![0.0; residuals.len() / x.rows() * x.columns()];
    let columns: Vec<usize> = (0..x.columns()).collect();
    x.pass(
        Centred {
            columns: &columns,
            centres: common,
        },
        &residuals,
        &mut sums,
        runtime,
    );
    let mut sums = sums.chunks(x.columns());
    let answer = |(seat, centres, r): &Waiter| {
        let mut answer = Answer::default();
        for (r, sums) in r.chunks(x.rows()).zip(&mut sums) {
            let (total, shifts) = (simd::sum(r), common.iter().zip(centres));
            answer.products.extend(
                sums.iter()
                    .zip(shifts)
                    .map(|(sum, (common, own))| sum + (common - own) * total),
            );
        }
        (*seat, answer)
    };
    waiting.iter().map(answer).collect()
}

/// X as one of the fits sees it.
struct Seated<'a, T> {
    x: &'a dyn Design,
    seat: usize,
    /// `None` says that the thread has panicked.
    outbox: Sender<(usize, Option<Message<T>>)>,
    answers: Mutex<Receiver<Answer>>,
}

impl<T> Seated<'_, T> {
    fn ask(&self, request: Request) -> Answer {
        self.outbox
            .send((self.seat, Some(Message::Waiting(request))))
            .ok();
        self.wait().unwrap_or_default()
    }

    /// `None` if the fits have been stopped.
    fn wait(&self) -> Option<Answer> {
        self.answers
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .recv()
            .ok()
    }
}

impl<T> Drop for Seated<'_, T> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.outbox.send((self.seat, None)).ok();
        }
    }
}

impl<T: Send> Design for Seated<'_, T> {
    fn pass(&self, x: Centred, r: &[f64], out: &mut [f64], _runtime: &Runtime) {
        let all = self
            .ask(Request::Products(x.centres.to_vec(), r.to_vec()))
            .products;
        let picked = all
            .chunks(self.columns())
            .flat_map(|all| x.columns.iter().map(|&j| all[j]));
        out.iter_mut().zip(picked).for_each(|(out, sum)| *out = sum);
    }

    fn rows(&self) -> usize {
        self.x.rows()
    }

    fn columns(&self) -> usize {
        self.x.columns()
    }

    fn nonzeros(&self) -> Option<usize> {
        self.x.nonzeros()
    }

    fn is_distant(&self) -> bool {
        self.x.is_distant()
    }

    fn room(&self) -> usize {
        self.x.room()
    }

    fn moments(&self, weights: &[RowWeights], r: &[f64], _runtime: &Runtime) -> Vec<Moments> {
        let joined = RowWeights::joined(weights);
        let mut moments = self.ask(Request::Moments(joined, r.to_vec())).moments;
        moments.resize(weights.len() * self.columns(), Moments::default());
        moments
    }

    fn correlate(&self, x: Centred, r: &[f64], out: &mut [f64], runtime: &Runtime) {
        self.x.correlate(x, r, out, runtime);
    }

    fn combine(&self, x: Centred, coefs: &[f64], out: &mut [f64], runtime: &Runtime) {
        self.x.combine(x, coefs, out, runtime);
    }

    fn gather(&self, x: Centred, rows: Range<usize>, out: &mut [&mut [f64]]) {
        self.x.gather(x, rows, out);
    }

    fn expect(&self, columns: &[usize]) {
        self.x.expect(columns);
    }

    fn sparse_column(&self, column: usize) -> Option<Vec<(u32, f64)>> {
        self.x.sparse_column(column)
    }

    fn check(&self) -> Result<()> {
        self.x.check()
    }
}
