use ndarray::{Array, Array2, ShapeBuilder, s};
use onward::{Error, HostSpace, HostView, Layout, Serial, ViewRef, deep_copy};

use crate::panic_of;

#[test]
fn indices_follow_the_layout() {
    for layout in [Layout::RowMajor, Layout::ColumnMajor] {
        let mut view = HostView::<[usize; 3], 3>::new("cube", [2, 3, 4]).with_layout(layout);
        Serial.parallel_for("number", (view.indices(), &mut view), |(at, x)| *x = at);
        Serial.parallel_for("check", [0..2, 0..3, 0..4], |at| assert_eq!(view[at], at));
        assert_eq!(view.as_array()[[1, 0, 3]], [1, 0, 3]);
    }
}

#[test]
fn each_index_is_checked_against_its_own_extent() {
    let view = HostView::<u8, 2>::new("grid", [2, 3]);
    assert_eq!(
        panic_of(|| view[[0, 3]]),
        r#"the index [0, 3] is outside "grid" ([2, 3], RowMajor)"#
    );
    assert!(HostView::<(), 3>::from_vec("vast", [0, usize::MAX, 2], Vec::new()).is_err());
}

#[test]
fn views_whose_elements_do_not_pair_up_are_refused() {
    let mut rows = HostView::<u8, 2>::new("rows", [2, 3]);
    let others = [
        rows.clone().with_layout(Layout::ColumnMajor),
        HostView::new("tall", [3, 2]),
    ];
    for other in others {
        assert!(matches!(
            deep_copy("copy", &mut rows, &other),
            Err(Error::Mismatch { .. })
        ));
        let zip = || Serial.parallel_for("zip", (&mut rows, &other), |_| {});
        assert!(panic_of(zip).contains("different shapes"));
    }
}

#[test]
fn arrays_are_converted_in_place() {
    for fortran in [false, true] {
        let array = Array::from_shape_fn((2, 3).set_f(fortran), |(i, j)| 10 * i + j);
        let (expected, address) = (array.clone(), array.as_ptr());
        let borrowed = ViewRef::from_array_view("a", array.view()).unwrap();
        assert_eq!(
            (borrowed[[1, 2]], borrowed.as_slice().as_ptr()),
            (12, address)
        );
        let back = HostView::from_array("a", array).unwrap().into_array();
        assert_eq!((back.as_ptr(), back), (address, expected));
    }
}

#[test]
fn a_sliced_array_keeps_its_values_or_comes_back() {
    let array = Array2::from_shape_fn((4, 3), |(i, j)| 10 * i + j);
    let middle = HostView::from_array("rows", array.clone().slice_move(s![1..3, ..])).unwrap();
    assert_eq!(middle.as_slice(), [10, 11, 12, 20, 21, 22]);
    let reversed = array.slice_move(s![..;-1, ..]);
    let (error, same) = *HostView::from_array("reversed", reversed.clone()).unwrap_err();
    assert!(error.to_string().contains("strides [-3, 1]") && same == reversed);
}
