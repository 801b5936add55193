(** The rules about sums, products, minima and induction. *)

From Ibverify Require Export Powers.

Inductive comparison : (R -> R -> Prop) -> Prop :=
  at_most : comparison Rle | below : comparison Rlt | at_least : comparison Rge | above : comparison Rgt
| equal : comparison eq.

(** ** A linear combination of sums is one sum *)

Ltac by_terms n := unfold sum; induction (to_nat n) as [|? IH]; cbn [fold]; [|rewrite <- IH]; try (unfold Rdiv; ring).

Lemma summed_zero n : 0 = sum n (fun _ => 0).
Proof. by_terms n. Qed.
Lemma summed_plus {n a b f g} : a = sum n f -> b = sum n g -> a + b = sum n (fun i => f i + g i).
Proof. intros -> ->. by_terms n. Qed.
Lemma summed_minus {n a b f g} : a = sum n f -> b = sum n g -> a - b = sum n (fun i => f i - g i).
Proof. intros -> ->. by_terms n. Qed.
Lemma summed_negative {n a f} : a = sum n f -> - a = sum n (fun i => - f i).
Proof. intros ->. by_terms n. Qed.
Lemma summed_times c {n a f} : a = sum n f -> c * a = sum n (fun i => c * f i).
Proof. intros ->. by_terms n. Qed.
Lemma summed_quotient c {n a f} : a = sum n f -> a / c = sum n (fun i => f i / c).
Proof. intros ->. by_terms n. Qed.

Lemma sum_constant n c : whole n -> n >= 0 -> sum n (fun _ => c) = n * c.
Proof. revert n. apply whole_induction; [rewrite sum_0 | intros i W H IH; rewrite sum_next, IH by easy]; ring. Qed.

Lemma sum_of_constant n c : whole n -> sum n (fun _ => c) = Rmax n 0 * c.
Proof.
  intro W. destruct (Rle_or_lt n 0).
  - unfold sum. rewrite fold_none, Rmax_right by easy. ring.
  - rewrite sum_constant, Rmax_left; (easy || lra).
Qed.

Lemma summed_count {n} : whole n -> n > 0 -> n = sum n (fun _ => 1).
Proof. intros. rewrite sum_constant; (easy || lra). Qed.

Lemma sum_equal n f g : whole n -> n >= 0 -> every n (fun i => f i = g i) -> sum n f = sum n g.
Proof.
  intros W H all. apply (range_induction _ (fun n => sum n f = sum n g) n W H all); [now rewrite !sum_0|].
  intros. rewrite !sum_next by easy. lra.
Qed.

Lemma termwise {compare n a b f g} : comparison compare -> whole n -> a = sum n f -> b = sum n g ->
  n > 0 -> every n (fun i => compare (f i) (g i)) -> compare a b.
Proof.
  intros C W -> -> H all. enough (n = 0 \/ compare (sum n f) (sum n g)) as [|] by (easy || lra).
  apply (range_induction _ (fun n => n = 0 \/ compare (sum n f) (sum n g)) n W (Rgt_ge _ _ H) all); [now left|].
  intros i Wi Hi last before. right. rewrite !sum_next by easy.
  destruct before as [->|]; [rewrite !sum_0|]; destruct C; lra.
Qed.

Lemma swap_sums n m (f : R -> R -> R) : sum n (fun i => sum m (f i)) = sum m (fun j => sum n (fun i => f i j)).
Proof.
  unfold sum at 1 4. induction (to_nat n) as [|k IH]; cbn [fold]; [apply summed_zero | now apply summed_plus].
Qed.

Lemma single_term n f place : whole n -> whole place -> place >= 0 -> n - (place + 1) >= 0 ->
  every n (fun i => i = place \/ f i = 0) -> sum n f = f place.
Proof.
  intros W Wp Hp Hn all. pose (Q n := (n <= place -> sum n f = 0) /\ (n > place -> sum n f = f place)).
  enough (Q n) by (unfold Q in *; lra). apply (range_induction _ Q n W ltac:(lra) all); unfold Q; [rewrite sum_0; lra|].
  intros i Wi Hi last before. rewrite sum_next by easy. pose proof (whole_gap Wi Wp).
  destruct (Req_dec i place) as [->|]; lra.
Qed.

(** w² <= a b with a, b >= 0 says that the form a s² + 2 w s t + b t² is never negative, and such forms add up. *)
Lemma form_sign a b w s t : a >= 0 -> b >= 0 -> w * w <= a * b -> 0 <= s * s * a + 2 * s * t * w + t * t * b.
Proof.
  intros [Ha| ->] Hb H.
  - apply (Rmult_le_reg_l a _ _ Ha). pose proof (square_sign (s * a + t * w)).
    assert (0 <= t * t * (a * b - w * w)) by (apply Rmult_le_pos; [apply square_sign | lra]). lra.
  - assert (w = 0) as -> by nra. nra.
Qed.

Lemma cauchy_schwarz_of_terms n w a b : whole n -> n > 0 ->
  every n (fun i => w i ** 2 <= a i * b i /\ a i >= 0 /\ b i >= 0) ->
  sum n w ** 2 <= sum n a * sum n b /\ sum n a >= 0 /\ sum n b >= 0.
Proof.
  intros Wn Hn all. rewrite power_2.
  assert (form : forall s t, 0 <= s * s * sum n a + 2 * s * t * sum n w + t * t * sum n b).
  { intros s t. pose (Q n := 0 <= s * s * sum n a + 2 * s * t * sum n w + t * t * sum n b).
    apply (range_induction _ Q n Wn (Rgt_ge _ _ Hn) all); unfold Q; [rewrite !sum_0; lra|].
    intros i Wi Hi (last & Ha & Hb) before. rewrite !sum_next by easy. rewrite power_2 in last.
    pose proof (form_sign _ _ _ s t Ha Hb last). lra. }
  clear all Hn. revert form. generalize (sum n a) (sum n b) (sum n w). intros U V W form.
  assert (0 <= U /\ 0 <= V) as [HU HV] by (generalize (form 1 0) (form 0 1); lra).
  split; [|lra]. apply Rnot_lt_le. intro H.
  assert (U = 0) as -> by (generalize (form (- W) U); clear form; nra).
  assert (V = 0) as -> by (generalize (form V (- W)); clear form; nra).
  specialize (form (- W) 1). lra.
Qed.

Lemma cauchy_schwarz n u v : whole n -> n > 0 ->
  sum n (fun i => u i * v i) ** 2 <= sum n (fun i => u i * u i) * sum n (fun i => v i * v i).
Proof. intros W H. apply cauchy_schwarz_of_terms; [easy ..|]. intros i _ _. rewrite power_2. repeat split; nra. Qed.

(** ** A product of products and powers is one product *)

Lemma multiplied_times {n a b f g} : a = product n f -> b = product n g -> a * b = product n (fun i => f i * g i).
Proof. intros -> ->. unfold product. induction (to_nat n) as [|k IH]; cbn [fold]; [|rewrite <- IH]; ring. Qed.

Lemma multiplied_power c {n} : whole n -> n > 0 -> c ** n = product n (fun _ => c).
Proof.
  intros W H%Rgt_ge. revert n W H. apply whole_induction; [now rewrite power_0, product_0|].
  intros i W H IH. assert (1 >= 0) by lra. rewrite product_next, <- IH, <- add_exponents, power_1; auto 7.
Qed.

Lemma multiplied_one {n} : whole n -> n > 0 -> 1 = product n (fun _ => 1).
Proof. intros. rewrite <- multiplied_power by easy. symmetry. apply (proj1 (small_powers 1 n)). now right. Qed.

Lemma multiplied_zero {n} : whole n -> n > 0 -> 0 = product n (fun _ => 0).
Proof. intros. now rewrite <- multiplied_power, power_of_zero. Qed.

Lemma factors_nonnegative {x y} : x >= 0 -> y >= 0 -> x * y >= 0.
Proof. nra. Qed.

Lemma factorwise {compare n a b f g} : comparison compare -> whole n -> a = product n f -> b = product n g ->
  n > 0 -> every n (fun i => compare (f i) (g i) /\ f i >= 0 /\ g i >= 0) -> compare a b.
Proof.
  intros C W -> -> H all.
  pose (Q n := (n = 0 \/ compare (product n f) (product n g)) /\ product n f >= 0 /\ product n g >= 0).
  enough (Q n) as [[|] _] by (easy || lra).
  apply (range_induction _ Q n W (Rgt_ge _ _ H) all); unfold Q; [rewrite !product_0; lra|]. clear - C.
  intros i Wi Hi (last & Hf & Hg) (before & Pf & Pg). rewrite !product_next by easy.
  split; [right | split; now apply factors_nonnegative].
  destruct before as [->|before]; [now rewrite !product_0, !Rmult_1_l|]. clear Hi. destruct C; nra.
Qed.

Lemma last_term n f : whole n -> n > 0 -> sum n f = sum (n - 1) f + f (n - 1).
Proof.
  intros W H. pose proof (whole_gap (whole_literal 0) W H). rewrite <- sum_next; [f_equal; ring | auto | lra].
Qed.

Lemma last_factor n f : whole n -> n > 0 -> product n f = product (n - 1) f * f (n - 1).
Proof.
  intros W H. pose proof (whole_gap (whole_literal 0) W H). rewrite <- product_next; [f_equal; ring | auto | lra].
Qed.

Lemma zero_factor n f place : whole n -> whole place -> place >= 0 -> n - (place + 1) >= 0 ->
  f place = 0 -> product n f = 0.
Proof.
  intros W Wp Hp Hn zero. assert (H : n >= 0) by lra. revert n W H Hn. refine (whole_induction _ _ _); [lra|].
  intros i Wi Hi IH Hn. rewrite product_next by easy. destruct (Req_dec i place) as [->|]; [rewrite zero; ring|].
  pose proof (whole_gap Wp Wi). rewrite IH; lra.
Qed.

(** Each number x is at least g (1 + ln x - ln g), where g is the geometric mean. Add these up. *)
Lemma am_gm first n f : whole n -> n > 0 -> first >= 0 -> every n (fun i => f i >= 0) ->
  first + sum n f >= (n + 1) * (first * product n f) ** (1 / (n + 1)).
Proof.
  intros W H Hfirst all. set (g := _ ** _).
  pose (Q i := first + sum i f >= 0 /\ first * product i f >= 0 /\
    (g > 0 -> first * product i f > 0 -> first + sum i f >= g * ((i + 1) * (1 - ln g) + ln (first * product i f)))).
  assert (tangent : forall x, g > 0 -> x > 0 -> x >= g * (1 - ln g + ln x)).
  { intros x Hg Hx. rewrite <- (exp_ln x Hx) at 1. replace (ln x) with (ln g + (ln x - ln g)) at 1 by ring.
    rewrite exp_plus, exp_ln by easy. generalize (exp_ineq1_le (ln x - ln g)). clear - Hg. nra. }
  assert (Q n) as (total & [positive|zero] & bound).
  { apply (range_induction _ Q n W (Rgt_ge _ _ H) all); unfold Q.
    - rewrite sum_0, product_0, Rmult_1_r. specialize (tangent first). lra.
    - intros i Wi Hi last (total & sign & bound). rewrite sum_next, product_next, <- Rmult_assoc by easy.
      repeat split; [lra | now apply factors_nonnegative|]. intros Hg P.
      assert (first * product i f > 0 /\ f i > 0) as [].
      { destruct sign as [|E], last as [|F]; [easy | rewrite ?E, ?F in P; lra ..]. }
      rewrite ln_mult by easy. specialize (tangent (f i)). lra. }
  - assert (E : ln (first * product n f) = (n + 1) * ln g).
    { unfold g. rewrite power_positive_base, ln_Rpower by easy. field. lra. }
    specialize (bound (power_positive _ _ positive) positive). rewrite E in bound. lra.
  - unfold g. rewrite zero, power_of_zero; [lra|]. apply Rdiv_lt_0_compat; lra.
Qed.

(** ** Minima and induction *)

Lemma below_minimum n f bound : whole n -> n > 0 -> every n (fun i => bound <= f i) -> minimum n f >= bound.
Proof.
  intros W H all. apply Rle_ge, (range_induction _ (fun n => bound <= minimum n f) n W (Rgt_ge _ _ H) all); unfold minimum.
  - rewrite fold_literal. apply all; [easy|]. pose proof (whole_gap (whole_literal 0) W H). lra.
  - intros. rewrite fold_next by easy. now apply Rmin_glb.
Qed.

Lemma above_minimum n f place : whole n -> whole place -> place >= 0 -> n - (place + 1) >= 0 -> minimum n f <= f place.
Proof.
  intros W Wp Hp Hn. assert (H : n >= 0) by lra. revert n W H Hn. refine (whole_induction _ _ _); [lra|].
  intros i Wi Hi IH Hn. unfold minimum. rewrite fold_next by easy. destruct (Req_dec i place) as [->|]; [apply Rmin_r|].
  pose proof (whole_gap Wp Wi). eapply Rle_trans; [apply Rmin_l | apply IH; lra].
Qed.

Lemma minimum_attained n f (P : Prop) : whole n -> n > 0 -> every n (fun i => minimum n f = f i -> P) -> P.
Proof.
  intros W H all. pose proof (whole_gap (whole_literal 0) W H).
  enough (exists i, whole i /\ (i >= 0 /\ i <= n - 1) /\ minimum n f = f i) as (i & Wi & range & E) by now apply (all i).
  assert (inside : every n (fun i => i <= n - 1)) by now intros i _ [].
  pose (Q k := exists i, whole i /\ (i >= 0 /\ i <= n - 1) /\ minimum k f = f i).
  apply (range_induction _ Q n W (Rgt_ge _ _ H) inside); unfold Q, minimum.
  - exists 0. rewrite fold_literal. repeat split; [apply whole_literal | lra ..].
  - intros k Wk Hk last (i & Wi & range & E). rewrite fold_next, E by easy.
    apply (Rmin_case (f i) (f k)); [now exists i | now exists k].
Qed.

Lemma induction n (P : R -> Prop) : whole n -> n >= 0 -> P 0 -> every n (fun i => P i -> P (i + 1)) -> P n.
Proof. intros W H base all. apply (range_induction _ P n W H all base). auto. Qed.
