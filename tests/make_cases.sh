#!/usr/bin/env bash
# Make a corpus of small, awkward-but-ordinary inputs (and bad inputs) for hdrtv.
# tests/conversion/test_cases.py states the right result for each file.
#
# Usage: make_cases.sh OUTPUT_FOLDER
# Needs: ffmpeg 5.1 or later (libx264, libx265, libvpx), mkvmerge, awk, coreutils.
set -euo pipefail

[ $# -eq 1 ] || { echo "usage: $0 OUTPUT_FOLDER" >&2; exit 2; }
for tool in ffmpeg mkvmerge awk; do
    command -v "$tool" >/dev/null || { echo "$0: $tool is not installed" >&2; exit 1; }
done
mkdir -p -- "$1"
cd -- "$1"
tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

ff() { ffmpeg -hide_banner -nostdin -loglevel error -y "$@"; }
size() { wc -c <"$1" | tr -d ' '; }
# bytes FILE OFFSET COUNT
bytes() { head -c $(($2 + $3)) "$1" | tail -c "$3"; }

# ---------------------------------------------------------------- building blocks

# Eight flat patches in a 4x2 grid, as 8-bit full-range R'G'B'. The values are
# picked to survive 8-bit BT.601 and BT.709 Y'CbCr, in either range, to within
# half a code.
PATCHES="0,0,0 85,85,85 170,170,170 255,255,255 200,48,47 49,182,65 45,71,181 210,143,124"

# patch_filter 601|709|2020|rgb|pq|hlg tv|pc BITS
# Prints a geq filter that paints the patches' exact code values, so that no
# scaler's colour conversion is involved. pq and hlg are the BT.2408
# display-light mapping of the BT.709 patches (gamma 2.4, white at 203 cd/m2).
patch_filter() {
    awk -v kind="$1" -v range="$2" -v bits="$3" -v list="$PATCHES" '
    function pq(l) { l = (l / 10000) ^ 0.1593017578125
        return ((0.8359375 + 18.8515625 * l) / (1 + 18.6875 * l)) ^ 78.84375 }
    function hlg(e) { return e <= 1 / 12 ? sqrt(3 * e) : 0.17883277 * log(12 * e - 0.28466892) + 0.55991073 }
    BEGIN {
        kr = 0.2627; kb = 0.0593
        if (kind == 601) { kr = 0.299; kb = 0.114 }
        if (kind == 709) { kr = 0.2126; kb = 0.0722 }
        top = 2 ^ bits - 1; k = 2 ^ (bits - 8)
        n = split(list, patch, " ")
        for (i = 1; i <= n; i++) {
            split(patch[i], c, ","); r = c[1] / 255; g = c[2] / 255; b = c[3] / 255
            if (kind == "pq" || kind == "hlg") {
                r = 203 * r ^ 2.4; g = 203 * g ^ 2.4; b = 203 * b ^ 2.4
                R = 0.627404 * r + 0.329283 * g + 0.043313 * b
                G = 0.069097 * r + 0.919541 * g + 0.011362 * b
                B = 0.016391 * r + 0.088013 * g + 0.895596 * b
                if (kind == "pq") { r = pq(R); g = pq(G); b = pq(B) }
                else {
                    y = (kr * R + (1 - kr - kb) * G + kb * B) / 1000
                    s = y > 0 ? y ^ (-0.2 / 1.2) / 1000 : 0
                    r = hlg(R * s); g = hlg(G * s); b = hlg(B * s)
                }
            }
            y = kr * r + (1 - kr - kb) * g + kb * b
            u = (b - y) / (2 - 2 * kb); v = (r - y) / (2 - 2 * kr)
            if (kind == "rgb") { p[1] = top * r; p[2] = top * g; p[3] = top * b }
            else if (range == "pc") { p[1] = top * y; p[2] = 128 * k + top * u; p[3] = 128 * k + top * v }
            else { p[1] = (16 + 219 * y) * k; p[2] = (128 + 224 * u) * k; p[3] = (128 + 224 * v) * k }
            for (j = 1; j <= 3; j++)
                e[j] = e[j] sprintf("+%d*eq(ld(0),%d)", p[j] + 0.5, i - 1)
        }
        split(kind == "rgb" ? "r g b" : "lum cb cr", plane, " ")
        for (j = 1; j <= 3; j++)
            printf "%s%s=\047st(0,floor(4*X/W)+4*floor(2*Y/H));0%s\047", (j == 1 ? "geq=" : ":"), plane[j], e[j]
    }'
}

# tags MATRIX PRIMARIES TRANSFER RANGE: sets $TAG (a filter) and $TAGS (output options)
tags() {
    TAG="setparams=colorspace=$1:color_primaries=$2:color_trc=$3:range=$4"
    TAGS=(-colorspace "$1" -color_primaries "$2" -color_trc "$3" -color_range "$4")
}
untagged() { tags unknown unknown unknown unknown; }
bt709() { tags bt709 bt709 bt709 tv; }

# patches SIZE PIX_FMT KIND RANGE BITS [FRAMES] [RATE]: prints a lavfi graph
patches() {
    echo "nullsrc=s=$1:r=${7:-25},trim=end_frame=1,format=$2,$(patch_filter "$3" "$4" "$5"),loop=$((${6:-5} - 1)):1,setpts=N,$TAG"
}
# moving SIZE RATE SECONDS: a picture in which every frame differs
moving() { echo "testsrc2=s=$1:r=$2:d=$3,format=yuv420p,$TAG"; }
# flash SIZE RATE SECONDS AT: dark grey, white for the 0.1 s that begins at AT
flash() {
    echo "color=0x303030:s=$1:r=$2:d=$3,format=yuv420p,drawbox=c=white:t=fill:enable='between(t,$4-0.001,$4+0.099)',$TAG"
}
# beep SECONDS AT: silence, 1 kHz for the 0.1 s that begins at AT
beep() { echo "aevalsrc='0.5*sin(2000*PI*t)*between(t,$2,$2+0.1)':s=48000:d=$1"; }
tone() { echo "sine=f=$1:r=48000:d=$2"; }

EXACT=(-c:v libx264 -preset veryfast -qp 1) # exact on flat patches
H264=(-c:v libx264 -preset veryfast -crf 23)
AAC=(-c:a aac -b:a 48k)
X265=log-level=error:pools=1:frame-threads=1
HDR10='hdr10=1:chromaloc=2:max-cll=203,79:master-display=G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,1)'

# ---------------------------------------------------------------- colour

untagged
ff -f lavfi -i "$(patches 720x576 yuv420p 601 tv 8)" "${EXACT[@]}" colour_untagged_sd576.mp4
ff -f lavfi -i "$(patches 720x480 yuv420p 601 tv 8 5 30000/1001)" "${EXACT[@]}" colour_untagged_sd480.mp4
ff -f lavfi -i "$(patches 1280x720 yuv420p 709 tv 8)" "${EXACT[@]}" colour_untagged_hd.mp4
ff -f lavfi -i "$(patches 1280x536 yuv420p 709 tv 8)" "${EXACT[@]}" colour_untagged_hd_scope.mp4

bt709
ff -f lavfi -i "$(patches 256x128 yuv420p 709 tv 8)" "${EXACT[@]}" "${TAGS[@]}" colour_709.mp4
ff -f lavfi -i "$(patches 256x128 yuv420p10le 709 tv 10)" -c:v libx265 -preset ultrafast \
    -x265-params "$X265:lossless=1" "${TAGS[@]}" colour_709_10bit.mkv
ff -f lavfi -i "$(patches 256x128 yuv422p10le 709 tv 10 15 30000/1001)" \
    -f lavfi -i "$(tone 1000 0.5005)" -ac 2 -vf "$TAG" -c:v prores_ks -profile:v hq "${TAGS[@]}" \
    -c:a pcm_s24le -timecode '00:59:59;28' colour_prores422_timecode.mov
ff -f lavfi -i "$(patches 256x128 yuv422p10le 709 tv 10)" \
    -f lavfi -i "$(tone 440 0.2)" -f lavfi -i "$(tone 880 0.2)" -map 0 -map 1 -map 2 \
    -c:v dnxhd -profile:v dnxhr_hqx "${TAGS[@]}" -c:a pcm_s24le -timecode 10:00:00:00 colour_dnxhr.mxf
# Opaque everywhere except the bottom 16 rows.
ff -f lavfi -i "$(patches 256x128 yuva444p10le 709 tv 10),geq=lum='p(X,Y)':a='1023*lt(Y,H-16)':i=nearest" \
    -vf "$TAG" -c:v prores_ks -profile:v 4444 "${TAGS[@]}" colour_alpha_prores4444.mov

tags smpte170m bt709 bt709 tv
ff -f lavfi -i "$(patches 1280x720 yuv420p 601 tv 8)" "${EXACT[@]}" "${TAGS[@]}" colour_601_matrix_hd.mp4
tags bt470bg bt470bg 5 tv # transfer 5 is BT.470 B/G; filter and encoder spell it differently
ff -f lavfi -i "$(patches 720x576 yuv420p 601 tv 8)" "${EXACT[@]}" "${TAGS[@]}" colour_601_pal.mp4
tags smpte170m smpte170m smpte170m tv
ff -f lavfi -i "$(patches 720x480 yuv420p 601 tv 8 5 30000/1001)" "${EXACT[@]}" "${TAGS[@]}" colour_601_ntsc.mp4
tags bt2020nc bt2020 bt2020-10 tv
ff -f lavfi -i "$(patches 256x128 yuv420p10le 2020 tv 10)" -c:v libx265 -preset ultrafast \
    -x265-params "$X265:lossless=1" "${TAGS[@]}" colour_2020_sdr.mkv

tags bt709 bt709 bt709 pc
ff -f lavfi -i "$(patches 256x128 yuv420p 709 pc 8)" "${EXACT[@]}" "${TAGS[@]}" colour_full_range.mp4
# Full range that only the tag reveals: there is no 10-bit "yuvj" pixel format.
ff -f lavfi -i "$(patches 256x128 yuv420p10le 709 pc 10)" -c:v libx265 -preset ultrafast \
    -x265-params "$X265:lossless=1" "${TAGS[@]}" colour_full_range_10bit.mkv
tags bt470bg unknown unknown pc
ff -f lavfi -i "$(patches 256x128 yuv422p 601 pc 8)" -vf "$TAG" -c:v mjpeg -q:v 1 -qmin 1 \
    -pix_fmt yuv422p -color_range pc -strict unofficial colour_mjpeg.avi
tags gbr unknown unknown pc
ff -f lavfi -i "$(patches 256x128 gbrp rgb pc 8)" -c:v png -pix_fmt rgb24 colour_rgb.mov
tags unknown unknown unknown pc
ff -f lavfi -i "$(patches 256x128 gray 709 pc 8)" -c:v ffv1 -color_range pc colour_grey.mkv

# ---------------------------------------------------------------- already HDR

tags bt2020nc bt2020 smpte2084 tv
ff -f lavfi -i "$(patches 256x128 yuv420p10le pq tv 10)" -c:v libx265 -preset ultrafast \
    -x265-params "$X265:lossless=1:$HDR10" "${TAGS[@]}" hdr_pq.mkv
tags bt2020nc bt2020 arib-std-b67 tv
ff -f lavfi -i "$(patches 256x128 yuv420p10le hlg tv 10)" -c:v libx265 -preset ultrafast \
    -x265-params "$X265:lossless=1" "${TAGS[@]}" -tag:v hvc1 hdr_hlg.mp4
# Broadcast-style HLG: the VUI says BT.2020 SDR and only an SEI message says HLG.
tags bt2020nc bt2020 bt2020-10 tv
ff -f lavfi -i "$(patches 256x128 yuv420p10le hlg tv 10)" -c:v libx265 -preset ultrafast \
    -x265-params "$X265:lossless=1:atc-sei=18" "${TAGS[@]}" hdr_hlg_sei_only.ts
# PQ declared by the container alone.
untagged
ff -f lavfi -i "$(patches 256x128 yuv420p10le pq tv 10)" -c:v libx265 -preset ultrafast \
    -x265-params "$X265:lossless=1" "$tmp/pq.mkv"
mkvmerge -q -o hdr_pq_container_only.mkv --colour-matrix-coefficients 0:9 --colour-primaries 0:9 \
    --colour-transfer-characteristics 0:16 --colour-range 0:1 "$tmp/pq.mkv"

# ---------------------------------------------------------------- time

bt709
ff -f lavfi -i "$(moving 720x576 50 0.48)" -f lavfi -i "$(tone 1000 0.48)" \
    -vf interlace=scan=tff:lowpass=off,setsar=64/45 -c:v mpeg2video -q:v 12 -bf 2 -flags +ildct+ilme "${TAGS[@]}" \
    -c:a mp2 -b:a 64k -output_ts_offset 3600 time_interlaced_tff.ts
tags smpte170m smpte170m smpte170m tv
ff -f lavfi -i testsrc2=s=720x480:r=60000/1001 -vf "format=yuv411p,interlace=scan=bff:lowpass=off,setsar=8/9,$TAG" \
    -frames:v 2 -c:v dvvideo time_interlaced_bff_dv.avi
bt709
# 30 fps for a second, 10 fps for a second, then 30 fps again.
ff -f lavfi -i "$(flash 128x72 30 3 2.5),select='not(between(n,30,59)*mod(n,3))'" \
    -f lavfi -i "$(beep 3 2.5)" -fps_mode passthrough "${H264[@]}" -bf 0 "${TAGS[@]}" "${AAC[@]}" time_vfr.mp4
ff -f lavfi -i "$(flash 128x72 25 2 1)" -itsoffset 0.5 -f lavfi -i "$(beep 1.5 0.5)" \
    "${H264[@]}" "${TAGS[@]}" -c:a flac time_audio_late.mkv
ff -itsoffset 0.4 -f lavfi -i "$(flash 128x72 25 1.6 0.6)" -f lavfi -i "$(beep 2 1)" \
    -fps_mode passthrough "${H264[@]}" "${TAGS[@]}" -c:a flac time_video_late.mkv
# Trimmed without re-encoding: an edit list hides the first ten frames.
ff -f lavfi -i "$(flash 128x72 25 2 1)" -f lavfi -i "$(beep 2 1)" "${H264[@]}" -sc_threshold 0 \
    "${TAGS[@]}" "${AAC[@]}" "$tmp/whole.mp4"
ff -ss 0.4 -i "$tmp/whole.mp4" -c copy time_edit_list.mp4
# The 33-bit MPEG clock wraps to zero 0.7 s in.
ff -i "$tmp/whole.mp4" -c copy -muxdelay 0 -output_ts_offset 95443 time_clock_wrap.ts
ff -f lavfi -i "$(moving 128x72 24000/1001 2.002)" "${H264[@]}" "${TAGS[@]}" time_23976.mkv
ff -f lavfi -i "$(moving 128x72 25 1)" "${H264[@]}" "${TAGS[@]}" time_no_timestamps.h264
ff -f lavfi -i "$(moving 128x72 25 0.04)" "${H264[@]}" "${TAGS[@]}" time_one_frame.mp4
ff -f lavfi -i "color=gray:s=64x36:r=30000/1001,format=yuv420p,$TAG" -frames:v 9000 \
    -c:v libx264 -preset ultrafast "${TAGS[@]}" time_long.mp4

# ---------------------------------------------------------------- geometry

ff -f lavfi -i "$(patches 256x128 yuv420p 709 tv 8)" "${EXACT[@]}" "${TAGS[@]}" "$tmp/upright.mp4"
if ffmpeg -hide_banner -h full 2>/dev/null | grep -c -- -display_rotation >/dev/null; then
    ff -display_rotation 90 -i "$tmp/upright.mp4" -c copy geometry_rotated.mp4
else
    ff -i "$tmp/upright.mp4" -c copy -metadata:s:v rotate=90 geometry_rotated.mp4
fi
ff -f lavfi -i "$(moving 720x576 25 0.2),setsar=64/45" "${H264[@]}" "${TAGS[@]}" geometry_anamorphic.mp4
# Square pixels in the bitstream, overridden by the container.
mkvmerge -q -o geometry_anamorphic_container.mkv --display-dimensions 0:512x128 "$tmp/upright.mp4"
ff -f lavfi -i "$(patches 161x91 yuv444p 709 tv 8),scale,format=yuv420p" -c:v libvpx-vp9 -lossless 1 \
    "${TAGS[@]}" geometry_odd.webm
ff -f lavfi -i "$(patches 250x134 yuv420p 709 tv 8)" "${EXACT[@]}" "${TAGS[@]}" geometry_not_mod8.mp4
ff -f lavfi -i "$(patches 8x4 yuv420p 709 tv 8)" -c:v libx264 -qp 0 "${TAGS[@]}" geometry_tiny.mp4
ff -f lavfi -i "$(moving 320x180 25 0.4)" "${H264[@]}" -bf 0 "${TAGS[@]}" "$tmp/large.ts"
ff -f lavfi -i "$(moving 160x90 25 0.4)" "${H264[@]}" -bf 0 "${TAGS[@]}" "$tmp/small.ts"
printf "file large.ts\nfile small.ts\n" >"$tmp/parts.txt"
ff -f concat -i "$tmp/parts.txt" -c copy geometry_size_change.ts

# ---------------------------------------------------------------- picture content

# A 256x96 picture between 24-row bars: 10 frames steady, 10 fading, 5 black.
ff -f lavfi -i "$(patches 256x96 yuv420p 709 tv 8 25),pad=256:144:0:24,fade=out:9:11" \
    "${EXACT[@]}" "${TAGS[@]}" picture_letterbox_fade.mp4
# Every 8-bit luma code from 1 to 254, sub-black and super-white included.
ff -f lavfi -i "nullsrc=s=1016x32:d=0.2,format=yuv420p,geq=lum='1+floor(X/4)':cb=128:cr=128,$TAG" \
    -c:v ffv1 "${TAGS[@]}" picture_ramp.mkv
# Every legal 10-bit luma code.
ff -f lavfi -i "nullsrc=s=880x32:d=0.2,format=yuv420p10le,geq=lum='min(64+X,940)':cb=512:cr=512,$TAG" \
    -c:v ffv1 "${TAGS[@]}" picture_ramp_10bit.mkv
# A still picture with a white caption box on frames 10 to 19.
ff -f lavfi -i "$(patches 256x128 yuv420p 709 tv 8 30),drawbox=0:0:64:64:white:fill:enable='between(n,10,19)'" \
    -c:v ffv1 "${TAGS[@]}" picture_caption_pop.mkv
# Fully saturated bars with hard edges, the worst case for 4:2:0 PQ.
ff -f lavfi -i "testsrc2=s=320x180:d=0.2,format=yuv444p,$TAG" -c:v ffv1 "${TAGS[@]}" picture_saturated_edges.mkv

# ---------------------------------------------------------------- other streams

printf '1\n00:00:00,200 --> 00:00:00,800\nHello\n\n2\n00:00:01,200 --> 00:00:01,800\nGoodbye\n' >"$tmp/en.srt"
printf '1\n00:00:00,200 --> 00:00:00,800\nÇa va très bien\n' >"$tmp/fr.srt"
ff -i "$tmp/fr.srt" "$tmp/fr.ass"
printf 'CHAPTER01=00:00:00.000\nCHAPTER01NAME=Opening\nCHAPTER02=00:00:01.000\nCHAPTER02NAME=Act 1\n' >"$tmp/chapters.txt"
printf 'Delivery notes\n' >"$tmp/notes.txt"
ff -f lavfi -i color=orange:s=400x400 -frames:v 1 -update 1 "$tmp/cover.jpg"
ff -f lavfi -i "$(moving 128x72 25 2)" -f lavfi -i "$(tone 440 2)" -f lavfi -i "$(tone 660 2)" \
    -f lavfi -i "$(tone 880 2)" -map 0 -map 1 -map 2 -map 3 "${H264[@]}" "${TAGS[@]}" \
    -c:a:0 aac -ac:a:0 2 -c:a:1 ac3 -ac:a:1 6 -b:a:1 192k -c:a:2 flac "$tmp/av.mkv"
mkvmerge -q -o streams_everything.mkv --title 'Episode 1' --chapters "$tmp/chapters.txt" \
    --attachment-mime-type text/plain --attach-file "$tmp/notes.txt" \
    --attachment-mime-type image/jpeg --attach-file "$tmp/cover.jpg" \
    --language 1:eng --track-name 1:Stereo --default-track-flag 1:no \
    --language 2:fre --track-name 2:Surround --default-track-flag 2:yes \
    --language 3:ger --track-name 3:Description --default-track-flag 3:no --visual-impaired-flag 3:yes \
    "$tmp/av.mkv" \
    --language 0:eng --default-track-flag 0:no --sub-charset 0:UTF-8 "$tmp/en.srt" \
    --language 0:fre --default-track-flag 0:no --forced-display-flag 0:yes --sub-charset 0:UTF-8 "$tmp/fr.ass"
ff -i streams_everything.mkv -map 0:V -map 0:a:0 -map 0:s:0 -c:v copy -c:a copy -c:s mov_text streams_mov_text.mp4
ff -f lavfi -i "$(moving 128x72 25 0.2)" -f lavfi -i "$(tone 440 0.2),pan=5.1|FC=c0" \
    -f lavfi -i "$(tone 880 0.2),pan=stereo|FL=c0|FR=c0" -map 0 -map 1 -map 2 \
    "${H264[@]}" "${TAGS[@]}" -c:a pcm_s24be streams_pcm_surround.mov
# A CEA-608 caption track, as in a QuickTime broadcast master.
printf 'Scenarist_SCC V1.0\n\n00:00:00:05\t9420 9420 9470 9470 c845 4c4c 4f80 942f 942f\n\n00:00:01:15\t942c 942c\n\n' >"$tmp/cc.scc"
ff -f lavfi -i "$(moving 128x72 30000/1001 2.002)" -i "$tmp/cc.scc" "${H264[@]}" "${TAGS[@]}" -c:s copy streams_cea608.mov

# Cover art as stream 0. ffmpeg always writes it after the tracks, so move the
# user-data box (last in the file) to just after the 108-byte movie header.
ff -i "$tmp/whole.mp4" -i "$tmp/cover.jpg" -map 0 -map 1 -c copy -disposition:v:1 attached_pic "$tmp/cover.mp4"
box() { echo $(($(LC_ALL=C grep -abo "$1" "$tmp/cover.mp4" | tail -n 1 | cut -d: -f1) - 4)); }
tracks=$(($(box mvhd) + 108))
udta=$(box udta)
{
    head -c "$tracks" "$tmp/cover.mp4"
    tail -c +$((udta + 1)) "$tmp/cover.mp4"
    bytes "$tmp/cover.mp4" "$tracks" $((udta - tracks))
} >streams_cover_first.mp4

# ---------------------------------------------------------------- file names

for name in 'name with spaces.mp4' 'name:colon.mp4' 'name_100%_%03d.mp4' '-name_leading_dash.mp4' \
    'name_épisode_第1話.mp4' "name_director's [v2] (final) & more.MP4" 'name_wrong_extension.avi'; do
    cp colour_709.mp4 "./$name"
done

# ---------------------------------------------------------------- bad inputs

ff -f lavfi -i "$(tone 440 1)" "${AAC[@]}" bad_audio_only.mp4
ff -i bad_audio_only.mp4 -i "$tmp/cover.jpg" -map 0 -map 1 -c copy -disposition:v attached_pic bad_audio_with_cover.m4a
: >bad_empty.mp4
printf '<html><body>404 Not Found</body></html>\n' >bad_not_a_video.mp4
# libavformat opens a long enough .txt file as ANSI-art video.
awk 'BEGIN { for (i = 1; i <= 200; i++) print "Delivery note, line " i }' >bad_text.txt
mkdir -p bad_directory.mp4
ff -f lavfi -i "$(moving 320x180 25 2)" "${H264[@]}" -g 10 -bf 0 "${TAGS[@]}" "$tmp/index_last.mp4"
ff -i "$tmp/index_last.mp4" -c copy -movflags +faststart "$tmp/index_first.mp4"
ff -i "$tmp/index_last.mp4" -c copy "$tmp/good.mkv"
half=$(($(size "$tmp/index_first.mp4") / 2))
head -c "$half" "$tmp/index_last.mp4" >bad_truncated_no_index.mp4
head -c "$half" "$tmp/index_first.mp4" >bad_truncated.mp4
head -c "$half" "$tmp/good.mkv" >bad_truncated.mkv
# hole FILE OFFSET COUNT: the file with a run of bytes zeroed
hole() { head -c "$2" "$1"; head -c "$3" /dev/zero; tail -c +$(($2 + $3 + 1)) "$1"; }
hole "$tmp/index_first.mp4" "$half" 6000 >bad_corrupt_middle.mp4
# Damage that the decoder conceals: every frame still comes out.
ff -f lavfi -i "$(moving 320x180 25 1)" -c:v mpeg2video -q:v 4 -g 1 "${TAGS[@]}" "$tmp/intra.mov"
hole "$tmp/intra.mov" $(($(size "$tmp/intra.mov") / 2)) 400 >bad_corrupt_concealed.mov

echo "made $(find . -mindepth 1 -maxdepth 1 | wc -l | tr -d ' ') cases in $PWD"
