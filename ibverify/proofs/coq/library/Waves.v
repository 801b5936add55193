(** The rules about the cyclic grid and its roots of unity. *)

From Coq Require Import Lia ZArith.
From Ibverify Require Export Sums.

(** ** Rows and columns *)

Lemma whole_row s a : whole (row s a). Proof. apply whole_literal. Qed.
Lemma whole_column s a : whole (column s a). Proof. apply whole_literal. Qed.
#[local] Hint Resolve whole_row whole_column : core.

Lemma row_column s a : whole s -> s > 0 -> whole a -> a = s * row s a + column s a /\ 0 <= column s a <= s - 1.
Proof.
  intros [x ->] H%lt_IZR [y ->]. unfold row, column. rewrite !Int_part_IZR, <- mult_IZR, <- plus_IZR, <- minus_IZR.
  pose proof (Z.mod_pos_bound y x H). split; [f_equal; apply Z_div_mod_eq_full | split; apply IZR_le; lia].
Qed.

Lemma row_column_of s q r : whole s -> whole q -> whole r -> r >= 0 /\ r <= s - 1 ->
  row s (s * q + r) = q /\ column s (s * q + r) = r.
Proof.
  intros [x ->] [y ->] [z ->]. unfold row, column. rewrite <- mult_IZR, <- plus_IZR, <- minus_IZR, !Int_part_IZR.
  intros [?%Rge_le%le_IZR ?%le_IZR]. split; f_equal; symmetry; [apply Z.div_unique with z | apply Z.mod_unique with y]; lia.
Qed.

Lemma column_small s r : whole s -> whole r -> r >= 0 /\ r <= s - 1 -> column s r = r.
Proof. intros. replace r with (s * 0 + r) at 1 by ring. now apply row_column_of. Qed.

Lemma row_bounds s rows a : whole s -> s > 0 -> whole rows -> whole a -> a >= 0 -> s * rows - (a + 1) >= 0 ->
  0 <= row s a <= rows - 1.
Proof.
  intros Ws Hs Wr Wa Ha Hr. destruct (row_column s a Ws Hs Wa) as [E C].
  assert (-1 < row s a < rows) as [A%whole_gap B%whole_gap] by nra; auto. lra.
Qed.

Lemma cells_1 s : whole s -> cells 1 s = s.
Proof. intros [z ->]. unfold cells. now rewrite !Int_part_IZR, Z.pow_1_r. Qed.
Lemma cells_2 s : whole s -> cells 2 s = s * s.
Proof. intros [z ->]. unfold cells. now rewrite !Int_part_IZR, Z.pow_2_r, mult_IZR. Qed.

(** ** Sums over the grid *)

Lemma sum_split a b f : whole a -> a >= 0 -> whole b -> b >= 0 -> sum (a + b) f = sum a f + sum b (fun i => f (a + i)).
Proof.
  intros Wa Ha. revert b. apply whole_induction; [now rewrite sum_0, !Rplus_0_r|].
  intros i W H IH. rewrite <- Rplus_assoc, !sum_next, IH; auto; lra.
Qed.

Lemma sum_by_rows n rows f : whole n -> n >= 0 -> whole rows -> rows >= 0 ->
  sum (n * rows) f = sum rows (fun q => sum n (fun r => f (n * q + r))).
Proof.
  intros Wn Hn. revert rows. apply whole_induction; [now rewrite Rmult_0_r, !sum_0|].
  intros i W H IH. rewrite Rmult_plus_distr_l, Rmult_1_r, sum_split, sum_next, IH; auto using factors_nonnegative.
Qed.

Lemma sum_rotated n c f : whole n -> whole c -> 0 <= c <= n -> sum n (fun i => f (column n (i + c))) = sum n f.
Proof.
  intros Wn Wc Hc. replace n with (n - c + c) at 1 by ring. replace (sum n f) with (sum (c + (n - c)) f) by (f_equal; ring).
  rewrite (sum_split (n - c)), (sum_split c), Rplus_comm by (auto; lra).
  f_equal; (apply sum_equal; [auto | lra|]); intros i Wi Hi; f_equal.
  - replace (n - c + i + c) with (n * 1 + i) by ring. apply row_column_of; auto; lra.
  - rewrite column_small; auto; lra.
Qed.

Lemma whole_turns x k : whole k -> cos (x + 2 * PI * k) = cos x /\ sin (x + 2 * PI * k) = sin x.
Proof.
  intros [z ->]. assert (S : sin (IZR z * PI) = 0) by (apply sin_eq_0_1; now exists z).
  replace (2 * PI * IZR z) with (2 * (IZR z * PI)) by ring. rewrite cos_plus, sin_plus, cos_2a_sin, sin_2a, S. split; ring.
Qed.

(** Times 2 sin h, where h is half of the step, the sum telescopes. *)
Lemma full_circle n d x : whole n -> whole d -> - n < d < n -> d <> 0 -> sum n (fun j => cos (x + 2 * PI * j * d / n)) = 0.
Proof.
  intros Wn Wd Hd Nd. assert (Nn : n <> 0) by lra. set (h := PI * d / n). set (f := fun j => _).
  assert (telescope : forall k, whole k -> k >= 0 -> 2 * sin h * sum k f = sin (x - h + 2 * k * h) - sin (x - h)).
  { apply whole_induction; [rewrite sum_0, !Rmult_0_r, Rmult_0_l, Rplus_0_r; ring|]. intros i W H IH.
    rewrite sum_next, Rmult_plus_distr_l, IH by easy. unfold f. set (y := x + 2 * PI * i * d / n).
    replace (x - h + 2 * i * h) with (y - h) by (unfold y, h; now field).
    replace (x - h + 2 * (i + 1) * h) with (y + h) by (unfold y, h; now field). rewrite (sin_minus y), sin_plus. ring. }
  specialize (telescope n Wn ltac:(lra)). replace (2 * n * h) with (2 * PI * d) in telescope by (unfold h; now field).
  rewrite (proj2 (whole_turns _ d Wd)) in telescope. enough (sin h <> 0) by (clear Hd Nd Nn; nra).
  intros [z E]%sin_eq_0_0. assert (D : d = IZR z * n).
  { apply (Rmult_eq_reg_r PI), PI_neq0. replace (d * PI) with (h * n) by (unfold h; now field). rewrite E. ring. }
  clear - D Hd Nd. assert (-1 < IZR z < 1) as Z%one_IZR_lt1 by nra. subst z. lra.
Qed.

Section Block.
  (** These become premises of each lemma in this section. *)
  Context (n dim s : R) (Wn : whole n) (dims : dim = 1 \/ dim = 2) (Ws : whole s) (Hs : s > 0) (fits : n >= s).

  Lemma count_cells : (dim = 1 -> cells dim s = s ** 1) /\ (dim = 2 -> cells dim s = s ** 2).
  Proof using All. rewrite power_1, power_2. split; intros ->; auto using cells_1, cells_2. Qed.

  Lemma unit_waves j a : whole a -> a >= 0 -> cells dim s - (a + 1) >= 0 ->
    whole j -> j >= 0 -> cells dim n - (j + 1) >= 0 -> wave_re n s j a ** 2 + wave_im n s j a ** 2 = 1.
  Proof using All. intros. rewrite !power_2, <- (sin2_cos2 (angle n s j a)). unfold wave_re, wave_im, Rsqr. ring. Qed.

  (** The grid has one row or n, and each cell of the block lies in one of them. *)
  Lemma grid_rows : exists rows, whole rows /\ (rows = 1 \/ rows = n) /\ cells dim n = n * rows /\
    forall a, whole a -> a >= 0 -> cells dim s - (a + 1) >= 0 -> 0 <= row s a <= rows - 1.
  Proof using All.
    destruct dims as [-> | ->]; [exists 1; rewrite !cells_1 by easy | exists n; rewrite !cells_2 by easy];
      do 3 (split; [auto; lra|]); intros a Wa Ha Hc.
    - apply row_bounds; auto; lra.
    - pose proof (row_bounds s s a Ws Hs Ws Wa Ha Hc). lra.
  Qed.

  Lemma orthogonal_waves a b :
    whole a -> a >= 0 -> cells dim s - (a + 1) >= 0 -> whole b -> b >= 0 -> cells dim s - (b + 1) >= 0 ->
    sum (cells dim n) (fun j => wave_re n s j a * wave_re n s j b + wave_im n s j a * wave_im n s j b) =
    cells dim n * indicator (a = b).
  Proof using All.
    intros Wa Ha Ca Wb Hb Cb. destruct grid_rows as (rows & Wr & cases & -> & inside).
    pose proof (inside a Wa Ha Ca) as Ra. pose proof (inside b Wb Hb Cb) as Rb. clear inside dims Ca Cb Ha Hb.
    destruct (row_column s a Ws Hs Wa) as [Ea Ba], (row_column s b Ws Hs Wb) as [Eb Bb].
    set (down := row s a - row s b). set (across := column s a - column s b).
    assert (Hn : n >= 0) by lra. assert (Hr : rows >= 0) by lra.
    transitivity (sum rows (fun q => sum n (fun r => cos (2 * PI * q * down / n + 2 * PI * r * across / n)))).
    { rewrite sum_by_rows by easy. apply sum_equal; auto. intros q Wq _. apply sum_equal; auto. intros r W H.
      unfold wave_re, wave_im. rewrite Rmult_opp_opp, <- cos_minus. f_equal. unfold angle, down, across.
      destruct (row_column_of n q r Wn Wq W H) as [-> ->]. field. lra. }
    destruct (indicator_facts (a = b)) as [same other], (Req_dec a b) as [E|N]; [rewrite same | rewrite other]; auto;
      clear same other.
    - rewrite (sum_equal rows _ (fun _ => n * 1)), sum_constant; auto; [ring|]. intros q _ _.
      rewrite <- (sum_constant n 1) by easy. apply sum_equal; auto. intros r _ _. rewrite <- cos_0. f_equal.
      unfold down, across. rewrite E. field. lra.
    - rewrite Rmult_0_r. destruct (Req_dec across 0) as [E|].
      + assert (down <> 0) by (unfold down, across in *; intros D%Rminus_diag_uniq; rewrite D in Ea; lra).
        assert (rows = n) as -> by (unfold down in *; lra). rewrite swap_sums, (summed_zero n).
        apply sum_equal; auto. intros r _ _.
        rewrite <- (full_circle n down (2 * PI * r * across / n)) by (unfold down in *; auto; lra).
        apply sum_equal; auto. intros q _ _. f_equal. ring.
      + rewrite (summed_zero rows). apply sum_equal; auto. intros q _ _. apply full_circle; unfold across in *; auto; lra.
  Qed.

  Lemma shift_is m a : shift n s m a = n * column n (row n m + row s a) + column n (column n m + column s a).
  Proof using Wn. apply floor_whole. auto. Qed.

  Lemma shifted_wave j m a : whole a -> a >= 0 -> cells dim s - (a + 1) >= 0 ->
    whole j -> j >= 0 -> cells dim n - (j + 1) >= 0 -> whole m -> m >= 0 -> cells dim n - (m + 1) >= 0 ->
    wave_re n n j (shift n s m a) = wave_re n n j m * wave_re n s j a - wave_im n n j m * wave_im n s j a /\
    wave_im n n j (shift n s m a) = wave_re n n j m * wave_im n s j a + wave_im n n j m * wave_re n s j a.
  Proof using All.
    intros _ _ _ _ _ _ _ _ _. clear dims. assert (Hn : n > 0) by lra.
    enough (exists k, whole k /\ angle n n j (shift n s m a) = angle n n j m + angle n s j a + 2 * PI * k) as (k & W & E).
    { unfold wave_re, wave_im. rewrite E. destruct (whole_turns (angle n n j m + angle n s j a) k W) as [-> ->].
      rewrite cos_plus, sin_plus. split; ring. }
    rewrite shift_is. set (q := row n m + row s a). set (r := column n m + column s a).
    destruct (row_column n q) as [Eq _], (row_column n r) as [Er Br]; unfold q, r; auto. fold q r.
    exists (- (row n j * row n q + column n j * row n r)). split; [auto 6|]. unfold angle.
    destruct (row_column_of n (column n q) (column n r)) as [-> ->]; auto; [lra|].
    replace (column n q) with (q - n * row n q) by lra. replace (column n r) with (r - n * row n r) by lra.
    unfold q, r. field. lra.
  Qed.

  Lemma shifted_cell m a : whole a -> a >= 0 -> cells dim s - (a + 1) >= 0 ->
    whole m -> m >= 0 -> cells dim n - (m + 1) >= 0 ->
    whole (shift n s m a) /\ shift n s m a >= 0 /\ cells dim n - (shift n s m a + 1) >= 0 /\ (a = 0 -> shift n s m a = m).
  Proof using All.
    intros Wa Ha Ca Wm Hm. destruct grid_rows as (rows & Wr & cases & -> & inside). intro Cm. split; [easy|].
    assert (Hn : n > 0) by lra. specialize (inside a Wa Ha Ca). pose proof (row_bounds n rows m Wn Hn Wr Wm Hm Cm) as Rm.
    clear dims Ca Cm. rewrite shift_is. destruct (row_column n (column n m + column s a)) as [_ Br]; auto.
    assert (Bq : 0 <= column n (row n m + row s a) <= rows - 1).
    { destruct cases as [-> | ->]; [rewrite column_small; auto; lra | apply row_column; auto]. }
    repeat split; [clear - Bq Br Hn; nra ..|]. intros ->. destruct (row_column n m Wn Hn Wm) as [E Bm].
    replace (row s 0) with 0 by (unfold row; now rewrite Int_part_IZR, Zdiv_0_l).
    replace (column s 0) with 0 by (unfold column; now rewrite Int_part_IZR, Zmod_0_l).
    rewrite !Rplus_0_r, (column_small n (row n m)), (column_small n (column n m)); auto; lra.
  Qed.

  Lemma shifted_sum a f : whole a -> a >= 0 -> cells dim s - (a + 1) >= 0 ->
    sum (cells dim n) (fun m => f (shift n s m a)) = sum (cells dim n) f.
  Proof using All.
    intros Wa Ha Ca. destruct grid_rows as (rows & Wr & cases & -> & inside). specialize (inside a Wa Ha Ca).
    destruct (row_column s a Ws Hs Wa) as [_ Ba]. clear dims. assert (Hn : n >= 0) by lra. assert (Hr : rows >= 0) by lra.
    rewrite !sum_by_rows by easy. set (g q := sum n (fun r => f (n * q + r))).
    transitivity (sum rows (fun q => g (column n (q + row s a)))).
    - apply sum_equal; auto. intros q Wq _. unfold g. symmetry. rewrite <- (sum_rotated n (column s a)) by (auto; lra).
      apply sum_equal; auto. intros r W H. rewrite shift_is. now destruct (row_column_of n q r Wn Wq W H) as [-> ->].
    - destruct cases as [-> | ->]; [|apply sum_rotated; auto; lra].
      apply sum_equal; auto. intros q Wq Hq. f_equal. pose proof (whole_gap (whole_literal 0) Ws Hs).
      rewrite column_small; auto; lra.
  Qed.
End Block.
