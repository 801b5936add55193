(** Certificates. An inequality follows from an identity factor * gap = total, and from the signs of those by their form.

    A [formed] number is built by the operations below. Each works out its fraction and its sign, so nothing is searched. *)

From Coq Require Import Lia ClassicalEpsilon.
From Ibverify Require Export Powers.

Inductive known_sign := UNKNOWN | NOT_NEGATIVE | POSITIVE | ZERO.
Definition has_sign s x := match s with UNKNOWN => True | NOT_NEGATIVE => x >= 0 | POSITIVE => x > 0 | ZERO => x = 0 end.

Definition sign_of_sum s t := match s, t with
  | UNKNOWN, _ | _, UNKNOWN => UNKNOWN | POSITIVE, _ | _, POSITIVE => POSITIVE | ZERO, ZERO => ZERO | _, _ => NOT_NEGATIVE end.
Definition sign_of_product s t := match s, t with
  | ZERO, _ | _, ZERO => ZERO | UNKNOWN, _ | _, UNKNOWN => UNKNOWN | POSITIVE, POSITIVE => POSITIVE | _, _ => NOT_NEGATIVE end.
Definition sign_of_power s k := match k, s with
  | O, _ => UNKNOWN | _, UNKNOWN => if Nat.even k then NOT_NEGATIVE else UNKNOWN | _, _ => s end.

(** A polynomial is kept apart from a ratio, so that long sums gather no denominators. *)
Inductive fraction_form := as_polynomial (p : R) | as_ratio (n d : R).
Definition top_of r := match r with as_polynomial p => p | as_ratio n _ => n end.
Definition bottom_of r := match r with as_polynomial _ => 1 | as_ratio _ d => d end.
Definition is_fraction x r := bottom_of r <> 0 /\ x = top_of r / bottom_of r.

Definition fraction_sum r s := match r, s with
  | as_polynomial p, as_polynomial q => as_polynomial (p + q)
  | _, _ => as_ratio (top_of r * bottom_of s + top_of s * bottom_of r) (bottom_of r * bottom_of s) end.
Definition fraction_product r s := match r, s with
  | as_polynomial p, as_polynomial q => as_polynomial (p * q)
  | _, _ => as_ratio (top_of r * top_of s) (bottom_of r * bottom_of s) end.
Definition fraction_power r k := match r with
  | as_polynomial p => as_polynomial (p ^ k) | as_ratio n d => as_ratio (n ^ k) (d ^ k) end.

Lemma is_polynomial x : is_fraction x (as_polynomial x).
Proof. split; cbn; [lra | field]. Qed.
Lemma is_sum {x y r s} : is_fraction x r -> is_fraction y s -> is_fraction (x + y) (fraction_sum r s).
Proof. intros [? ->] [? ->]. destruct r, s; cbn in *; split; cbn; auto using Rmult_integral_contrapositive_currified; now field. Qed.
Lemma is_product {x y r s} : is_fraction x r -> is_fraction y s -> is_fraction (x * y) (fraction_product r s).
Proof. intros [? ->] [? ->]. destruct r, s; cbn in *; split; cbn; auto using Rmult_integral_contrapositive_currified; now field. Qed.
Lemma is_inverse {x r} : x <> 0 -> is_fraction x r -> is_fraction (/ x) (as_ratio (bottom_of r) (top_of r)).
Proof. intros H [? ->]. assert (top_of r <> 0) by (intro E; rewrite E in H; lra). split; cbn; [easy | now field]. Qed.
Lemma is_power {x r} k : is_fraction x r -> is_fraction (x ^ k) (fraction_power r k).
Proof.
  intros [? ->]. destruct r; cbn in *; split; cbn; auto using pow_nonzero; unfold Rdiv.
  - now rewrite Rinv_1, !Rmult_1_r.
  - induction k as [|k IH]; cbn; [|rewrite IH]; field; auto using pow_nonzero.
Qed.

Lemma signed_sum {s t x y} : has_sign s x -> has_sign t y -> has_sign (sign_of_sum s t) (x + y).
Proof. destruct s, t; cbn; lra. Qed.
Lemma signed_product {s t x y} : has_sign s x -> has_sign t y -> has_sign (sign_of_product s t) (x * y).
Proof. destruct s, t; cbn; intros; (easy || nra). Qed.
Lemma signed_power {s x} k : has_sign s x -> has_sign (sign_of_power s k) (x ^ k).
Proof.
  destruct k as [|k]; [easy|]. unfold sign_of_power. destruct s; intro H.
  - destruct (Nat.even (S k)) eqn:E; [|easy]. apply Nat.even_spec in E as [j ->].
    rewrite pow_Rsqr. apply Rle_ge, pow_le, Rle_0_sqr.
  - apply Rle_ge, pow_le, Rge_le, H.
  - apply pow_lt, H.
  - cbn in *. rewrite H. ring.
Qed.

Record formed := forming {
  value_of : R; fraction_of : fraction_form; sign_of : known_sign;
  has_its_fraction : is_fraction value_of fraction_of; has_its_sign : has_sign sign_of value_of }.

(** The same number, written another way. *)
Definition form_as x a (E : value_of a = x) := forming x (fraction_of a) (sign_of a)
  (eq_ind _ (fun y => is_fraction y _) (has_its_fraction a) _ E) (eq_ind _ (has_sign _) (has_its_sign a) _ E).

Definition form_atom x := forming x _ UNKNOWN (is_polynomial x) I.
Definition form_known s a (H : has_sign s (value_of a)) := forming _ _ s (has_its_fraction a) H.
Definition form_plus a b := forming _ _ _
  (is_sum (has_its_fraction a) (has_its_fraction b)) (signed_sum (has_its_sign a) (has_its_sign b)).
Definition form_times a b := forming _ _ _
  (is_product (has_its_fraction a) (has_its_fraction b)) (signed_product (has_its_sign a) (has_its_sign b)).
Definition form_inverse a (H : value_of a <> 0) := forming _ _ UNKNOWN (is_inverse H (has_its_fraction a)) I.
Definition form_raised a k := forming _ _ _ (is_power k (has_its_fraction a)) (signed_power k (has_its_sign a)).

Lemma positive_literal p : IZR (Zpos p) > 0. Proof. now apply IZR_lt. Qed.
Lemma times_minus_one x : -1 * x = - x. Proof. ring. Qed.
Lemma plus_negative x y : x + -1 * y = x - y. Proof. ring. Qed.
Lemma power_negative {x} k : x <> 0 -> (/ x) ^ S k = x ** IZR (Zneg (Pos.of_succ_nat k)).
Proof.
  intro H. replace ((/ x) ^ S k) with (powerRZ x (Zneg (Pos.of_succ_nat k))).
  - unfold power. destruct (Rlt_dec 0 x); [now apply powerRZ_Rpower|].
    destruct (excluded_middle_informative _) as [|[]]; [now rewrite Int_part_IZR | apply whole_literal].
  - unfold powerRZ. rewrite SuccNat2Pos.id_succ. induction (S k) as [|j IH]; cbn; [|rewrite <- IH]; field; auto using pow_nonzero.
Qed.

Definition form_number z := match z with
  | Z0 => form_known ZERO (form_atom 0) eq_refl
  | Zpos p => form_known POSITIVE (form_atom (IZR (Zpos p))) (positive_literal p)
  | Zneg p => form_atom (IZR (Zneg p)) end.
Definition form_over a p :=
  form_times a (form_known POSITIVE (form_atom (/ IZR (Zpos p))) (Rinv_0_lt_compat _ (positive_literal p))).
Definition form_negative a := form_as (- value_of a) (form_times (form_number (-1)) a) (times_minus_one _).
Definition form_minus a b := form_as (value_of a - value_of b) (form_plus a (form_times (form_number (-1)) b)) (plus_negative _ _).
Definition form_quotient a b H := form_times a (form_inverse b H).
Definition form_power a k := form_as (value_of a ** of_nat k) (form_raised a k) (eq_sym (power_literal _ k)).
Definition form_reciprocal a k H := form_as _ (form_raised (form_inverse a H) (S k)) (power_negative k H).

Definition is_zero_fraction r := top_of r = 0.

Lemma by_signs s (relation : R -> R -> Prop) larger smaller factor total :
  (forall a b, has_sign s (a - b) -> relation a b) -> sign_of factor = POSITIVE -> sign_of total = s ->
  is_zero_fraction (fraction_of (form_minus (form_times factor (form_minus larger smaller)) total)) ->
  relation (value_of larger) (value_of smaller).
Proof.
  intros follows positive <-. set (difference := form_minus _ total). intro identity. apply follows.
  destruct (has_its_fraction difference) as [_ E]. rewrite identity in E. cbn [difference form_minus form_as form_times value_of] in E.
  pose proof (has_its_sign factor) as F. pose proof (has_its_sign total) as T. rewrite positive in F.
  unfold Rdiv in E. rewrite Rmult_0_l in E. destruct (sign_of total); cbn in *; (easy || nra).
Qed.

Ltac multiply_out :=
  lazy [is_zero_fraction fraction_of top_of bottom_of fraction_sum fraction_product fraction_power form_as form_atom
        form_known form_plus form_times form_inverse form_raised form_number form_over form_negative form_minus
        form_quotient form_power form_reciprocal];
  field.

(** ** Whole numbers *)

Lemma none_between a b : whole a -> whole b -> a <= b \/ a >= b + 1.
Proof. intros A B. destruct (Rle_lt_dec a b) as [|H]; [now left | right]. pose proof (whole_gap B A H). lra. Qed.
