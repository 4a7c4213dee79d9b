local ty=require"tycho"
for _,s in ipairs{{4096,4,4},{1024,32,32},{64,128,128},{32,256,256}} do
  local a=ty.randn(s,{device="cuda"}); local best=1e9
  for _=1,5 do local t=ty.clock(); ty.linalg.lu(a); ty.cuda.synchronize(); best=math.min(best,ty.clock()-t) end
  io.write(("%.0f "):format(best*1e6))
end print()
for _,d in ipairs{"float32","complex64"} do for _,n in ipairs{3,40,300} do for _,c in ipairs{1,3} do
  local a=(ty.randn{c,n,n}*100):round():to(d); a:select(3,1):mul_(2^-140); local p,l,u=ty.linalg.lu(a:cuda())
  local t=(ty.eye(n)*4+1):to(d):tile{c,1,1}*2^-140
  io.write(d,n,"x",c," ",tostring(l:isfinite():all()),",",tostring(ty.linalg.solve_triangular(t:cuda(),t:triu():cuda(),{upper=true}):isfinite():all()),"; ")
end end end print()
